//! The console's files. They hold no data, and so need no token.

use axum::Router;
use axum::http::{HeaderName, header};
use axum::routing::get;
use include_dir::{Dir, include_dir};

use crate::Cordon;

static SITE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console/site");

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-cache"),
];

pub(super) fn routes() -> Router<Cordon> {
    add_files(Router::new(), &SITE)
}

fn add_files(routes: Router<Cordon>, folder: &'static Dir<'_>) -> Router<Cordon> {
    folder.files().fold(folder.dirs().fold(routes, add_files), |routes, file| {
        let path = file.path().to_string_lossy();
        let response = (HEADERS, [(header::CONTENT_TYPE, kind_of(&path))], file.contents());
        routes.route(&format!("/{}", path.trim_end_matches("index.html")), get(response))
    })
}

fn kind_of(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}
