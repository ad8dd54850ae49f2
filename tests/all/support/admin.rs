//! A server with its admin API, whose token is `root`.

use serde_json::{Value as Json, json};

use super::server::*;

pub struct Operated {
    pub mcp: HttpServer,
    pub admin: String,
}

pub fn admin_section() -> String {
    format!("[admin]\ntokens = [{{ digest = {:?}, name = 'ops' }}]\n", digest("root"))
}

impl Operated {
    pub fn start(site: &Site) -> Self {
        let mcp = site.http_with(&["--admin", "127.0.0.1:0"]);
        Self { mcp, admin: site.announced("serving the admin API at") }
    }

    /// `line` is a method and a path. A body that is null is left out.
    pub fn send(&self, line: &str, body: Json) -> Response {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        Response::read(request(&self.admin, line, &["Authorization: Bearer root"], &body))
    }

    pub fn ok(&self, line: &str, body: Json) -> Json {
        let response = self.send(line, body);
        assert!(response.status < 300, "{line}: {} {}", response.status, response.body);
        serde_json::from_str(&response.body).unwrap_or_default()
    }

    pub fn get(&self, path: &str) -> Json {
        self.ok(&format!("GET /api/{path}"), Json::Null)
    }

    /// Gives a token's id, and the token.
    pub fn issue(&self, org: &str, settings: Json) -> [String; 2] {
        let issued = self.ok(&format!("POST /api/orgs/{org}/tokens"), settings);
        ["id", "token"].map(|key| issued[key].as_str().unwrap().to_owned())
    }

    /// Gives a token of the new organisation.
    pub fn sign_up(&self, org: &str, settings: Json) -> String {
        self.ok(&format!("PUT /api/orgs/{org}"), settings);
        self.issue(org, json!({}))[1].clone()
    }

    pub fn query(&self, token: &str, sql: &str) -> Json {
        envelope(&self.mcp.call(token, execute(sql, "app"))).clone()
    }

    /// `ok`, or the kind of the refusal.
    pub fn outcome(&self, token: &str) -> String {
        let envelope = self.query(token, "SELECT 1");
        envelope["refusal"]["kind"].as_str().or(envelope["status"].as_str()).unwrap().to_owned()
    }

    pub fn listing(&self, token: &str) -> Json {
        envelope(&self.mcp.call(token, json!({"name": "list_datasources"})))["data"].clone()
    }

    pub fn metrics(&self) -> String {
        self.mcp.get("/metrics", &["Authorization: Bearer metrics"]).body
    }
}
