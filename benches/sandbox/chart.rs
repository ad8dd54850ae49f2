//! A bar chart in SVG, with a panel for each figure.

const PANEL_WIDTH: usize = 250;
const NAMES_WIDTH: usize = 100;
const LONGEST_BAR: f64 = 185.0;
const ROW_HEIGHT: usize = 24;

/// The first row is ours.
pub fn bars<const N: usize>(titles: [&str; N], rows: &[(&str, [f64; N])]) -> String {
    let (width, height) = (NAMES_WIDTH + N * PANEL_WIDTH, (rows.len() + 1) * ROW_HEIGHT + 16);
    let text = |x: f64, y: usize, words: &str| format!(r#"<text x="{x:.0}" y="{y}">{words}</text>"#);
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
    ];
    let top = |row: usize| (row + 1) * ROW_HEIGHT + 8;
    lines.extend(rows.iter().enumerate().map(|(row, (name, _))| text(8.0, top(row) + 13, name)));
    for (panel, title) in titles.iter().enumerate() {
        let (left, largest) = (
            (NAMES_WIDTH + panel * PANEL_WIDTH) as f64,
            rows.iter().map(|(_, figures)| figures[panel]).fold(0.0, f64::max),
        );
        lines.push(text(left, 20, title));
        for (row, (_, figures)) in rows.iter().enumerate() {
            let (figure, colour) = (figures[panel], if row == 0 { "#1f6feb" } else { "#9aa4b2" });
            let (length, places) = (LONGEST_BAR * figure / largest, if largest < 20.0 { 2 } else { 0 });
            lines.push(format!(
                r#"<rect x="{left}" y="{}" width="{length:.1}" height="17" fill="{colour}"/>"#,
                top(row)
            ));
            lines.push(text(left + length + 5.0, top(row) + 13, &format!("{figure:.places$}")));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
