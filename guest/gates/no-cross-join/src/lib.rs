//! Gives a verdict when a FROM clause pairs each row of one table with each row of another.
//!
//! A subquery or function that reads another source counts as joined to it.

use sqlcordon_gate::{Join, NoSettings, Query, Verdict};

fn check(query: &Query, _: &NoSettings) -> Vec<Verdict> {
    let verdict = |[one, other]: [&str; 2]| {
        let remediation = "Join them by equality on a key, with no OR around it.";
        Verdict::governance(
            "no-cross-join",
            format!("each row of {one} is paired with each row of {other}"),
            remediation,
        )
    };
    Vec::from_iter(query.joins().iter().find_map(unjoined).map(verdict))
}

/// Two sources that no chain of keys connects. One with a single row multiplies nothing, and needs no key.
fn unjoined(Join { sources, keys }: &Join) -> Option<[&str; 2]> {
    let by_keys = keys.iter().map(|key| [key.left.source, key.right.source]);
    let by_reads = (0..).zip(sources).flat_map(|(place, source)| source.reads.iter().map(move |read| [place, *read]));
    // Each source starts in a group of its own, and each link merges two groups.
    let mut groups: Vec<usize> = (0..sources.len()).collect();
    for link in by_keys.chain(by_reads).map(|link| link.map(|place| place as usize)) {
        let [kept, merged] = link.map(|place| groups[place]);
        groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
    }
    let mut places = (0..sources.len()).filter(|place| !sources[*place].is_single_row);
    let first = places.next()?;
    let apart = places.find(|place| groups[*place] != groups[first])?;
    Some([first, apart].map(|place| if sources[place].name.is_empty() { "a subquery" } else { &sources[place].name }))
}

sqlcordon_gate::gate!(check);
