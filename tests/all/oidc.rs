//! JWTs, from a stand-in for an OIDC issuer: it serves discovery and keys, and signs for real.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::{rand, rsa, signature};
use base64::prelude::*;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value as Json, json};

use crate::support::server::*;
use crate::support::*;
use crate::tenancy::TENANTS;

struct Key {
    header: Header,
    secret: EncodingKey,
}

impl Key {
    fn new(id: &str, algorithm: Algorithm) -> Self {
        let secret = match algorithm {
            Algorithm::RS256 => {
                let der = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap().as_der().unwrap();
                let pem = format!(
                    "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----",
                    BASE64_STANDARD.encode(der.as_ref())
                );
                EncodingKey::from_rsa_pem(pem.as_bytes()).unwrap()
            }
            Algorithm::ES256 => {
                let curve = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
                EncodingKey::from_ec_der(
                    signature::EcdsaKeyPair::generate_pkcs8(curve, &rand::SystemRandom::new()).unwrap().as_ref(),
                )
            }
            _ => EncodingKey::from_secret(&[7; 64]).unwrap(),
        };
        let mut header = Header::new(algorithm);
        header.kid = Some(id.to_owned());
        Self { header, secret }
    }

    fn published(&self) -> Json {
        let mut key = json(Jwk::from_encoding_key(&self.secret, self.header.alg).unwrap());
        key["kid"] = json!(self.header.kid);
        key
    }

    fn sign(&self, claims: &Json) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.secret).unwrap()
    }
}

fn stand_in_issuer(keys: Arc<Mutex<Vec<Json>>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let issuer = format!("http://{}", listener.local_addr().unwrap());
    let discovery = |name: &str| json!({"issuer": format!("{issuer}{name}"), "jwks_uri": format!("{issuer}/keys")});
    let (own, of_any_tenant) = (discovery(""), discovery("/{tenantid}/v2.0"));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let body = match head[0].split(' ').nth(1).unwrap() {
                "/.well-known/openid-configuration" => own.clone(),
                "/organizations/v2.0/.well-known/openid-configuration" => of_any_tenant.clone(),
                "/keys" => json!({"keys": *keys.lock().unwrap()}),
                other => panic!("{other}"),
            };
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    issuer
}

#[test]
fn only_a_current_token_for_this_audience_and_a_known_organisation_is_accepted() {
    let (key, shared_secret) = (Key::new("one", Algorithm::RS256), Key::new("secret", Algorithm::HS256));
    let keys = Arc::new(Mutex::new(vec![json!({"kty": "unheard-of"}), key.published(), shared_secret.published()]));
    let issuer = stand_in_issuer(keys.clone());
    let site =
        Site::new(&format!("{}[oidc]\nissuer = {issuer:?}\naudience = 'sql'\norg_claim = 'tenant'", two_tenants()));
    let server = site.http();
    let now = jsonwebtoken::get_current_timestamp();
    let claims = json!({"iss": issuer, "aud": ["other", "sql"], "exp": now + 600, "tenant": "acme"});

    let answer = server.call(&key.sign(&claims), execute("SELECT id FROM orders", "shop"));
    assert_eq!(envelope(&answer)["data"]["row_count"], 5);
    for (claim, value) in [
        ("iss", json!("https://other.example")),
        ("aud", json!("other")),
        ("aud", json!(null)),
        ("exp", json!(now - 30)),
        ("exp", json!(null)),
        ("nbf", json!(now + 600)),
        ("tenant", json!("default")),
        ("tenant", json!("stranger")),
        ("tenant", json!(null)),
    ] {
        let mut changed = claims.clone();
        changed[claim] = value;
        changed.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(server.list(&key.sign(&changed)).status, if claim == "tenant" { 403 } else { 401 }, "{changed}");
    }
    let unsigned =
        [r#"{"alg":"none"}"#, &claims.to_string(), ""].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
    for forged in [Key::new("one", Algorithm::RS256).sign(&claims), shared_secret.sign(&claims), unsigned] {
        assert_eq!(server.list(&forged).status, 401);
    }

    let rotated = Key::new("two", Algorithm::ES256);
    assert_eq!(server.list(&rotated.sign(&claims)).status, 401);
    *keys.lock().unwrap() = vec![rotated.published()];
    eventually("the new key is fetched", || server.list(&rotated.sign(&claims)).status == 200);
    assert_eq!(server.list(&key.sign(&claims)).status, 401);

    let path = "/.well-known/oauth-protected-resource/mcp";
    assert!(server.list("").head.contains(&format!(r#"resource_metadata="http://{}{path}""#, server.address)));
    let metadata = server.get(path, &[]).json();
    assert_eq!(metadata["resource"], format!("http://{}/mcp", server.address));
    assert_eq!(metadata["authorization_servers"], json!([issuer]));
}

#[test]
fn claims_are_read_as_each_provider_sends_them() {
    const DIRECTORY: &str = "0a1b2c3d-0000-4000-8000-000000000001";
    let key = Key::new("one", Algorithm::ES256);
    let issuer = stand_in_issuer(Arc::new(Mutex::new(vec![key.published()])));
    let entra = format!("{issuer}/{DIRECTORY}/v2.0");
    let providers = [
        (
            "org_claim = 'organization'\nroles_claim = 'resource_access.sql.app.roles'\nattribute_claims = ['places']",
            json!({"organization": {"acme": {"id": "7"}, "stranger": {}}, "sub": "u1", "places": ["NO", "JP"],
                   "resource_access": {"sql.app": {"roles": ["offline_access", "any", "regional"]}}}),
            vec![
                (json!({"organization": ["acme"]}), 200),
                (json!({"organization": ["acme", DIRECTORY]}), 403),
                (json!({"places": [{}]}), 403),
            ],
        ),
        (
            "org_claim = 'tid'\nuser_claim = 'oid'\nroles_claim = 'groups'\nattribute_claims.places = 'ctry'",
            json!({"iss": entra, "tid": DIRECTORY, "oid": "u1", "sub": "x", "groups": ["regional"], "ctry": "NO"}),
            vec![
                (json!({"_claim_names": {"groups": "src1"}}), 403),
                (json!({"tid": DIRECTORY.replace('a', "b")}), 401),
            ],
        ),
        (
            "org_claim = 'org_name'\nroles_claim = 'https://app.example/roles'\n\
             attribute_claims.places = 'https://app.example/meta.places'",
            json!({"org_name": "acme", "sub": "u1", "https://app.example/roles": ["regional"],
                   "https://app.example/meta": {"places": ["NO"]}}),
            vec![(json!({"org_name": "stranger"}), 403)],
        ),
        (
            "user_claim = 'uid'\nroles_claim = 'scp'\nattribute_claims = ['places']\nscopes = ['sql', 'org:*']",
            json!({"org": "acme", "uid": "u1", "scp": ["openid", "regional"], "places": "NO"}),
            vec![(json!({"scp": "openid regional"}), 200), (json!({"org": null}), 403)],
        ),
    ];
    for (settings, own_claims, variations) in providers {
        let name = if own_claims["iss"].is_null() { "" } else { "/{tenantid}/v2.0" };
        let site = Site::new(&format!(
            "datasources.app.url = {TENANTS:?}\nplans.all.datasources = ['app']\n\
             orgs = {{ acme.plan = 'all', {DIRECTORY}.plan = 'all' }}\n\
             [roles.regional]\nscopes.app.rows.customers = 'country IN ({{places}}) AND tenant_id = 1'\n[roles.any]\n\
             [oidc]\nissuer = '{issuer}{name}'\naudience = 'sql'\n{settings}"
        ));
        let server = site.http();
        for (changed, status) in [(json!({}), 200)].into_iter().chain(variations) {
            let mut claims = json!({"iss": issuer, "aud": "sql", "exp": jsonwebtoken::get_current_timestamp() + 600});
            for more in [&own_claims, &changed] {
                claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            }
            let response =
                Response::read(server.begin(&key.sign(&claims), execute("SELECT name FROM customers", "app")));
            assert_eq!(response.status, status, "{claims}: {:?}", site.log());
            assert!(
                status != 200 || envelope(&response.json())["data"]["rows"] == json!([["Alder"]]),
                "{}",
                response.body
            );
        }
        assert!(site.logged("rejected a request", 1)[0]["cause"].as_str().unwrap().contains("issuer \"http"));
        assert_eq!(site.logged("tool.start", 1)[0]["user"], "u1");
        assert_eq!(server.list("").head.contains(r#"scope="sql org:*""#), settings.contains("scopes"));
    }
}
