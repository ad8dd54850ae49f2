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
    let discovery = json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")});
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let body = match head[0].split(' ').nth(1).unwrap() {
                "/.well-known/openid-configuration" => discovery.clone(),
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
        assert_eq!(server.list(&key.sign(&changed)).status, 401, "{changed}");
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
