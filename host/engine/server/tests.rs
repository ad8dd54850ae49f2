use super::*;
use crate::engine::{self, Location};

fn parse(text: &str) -> Result<Server, String> {
    Server::parse(text, ".".as_ref(), Author::Caller).unwrap_or_else(|| panic!("{text} is taken for a path"))
}

/// All that is kept of a string, in one line.
fn summary(server: &Server) -> String {
    let host = |host: &Host| host.name.clone() + &host.port.map(|port| format!(":{port}")).unwrap_or_default();
    let hosts: Vec<String> = server.hosts.iter().map(host).collect();
    let parameters: String = server.parameters.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    format!("{} {} /{}{parameters}", server.dialect.as_str(), hosts.join(","), server.path.join("/"))
}

#[test]
fn each_form_gives_what_its_own_client_would_read() {
    for line in include_str!("forms.cases").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (text, expected) = line.split_once("  =>  ").unwrap();
        let built = parse(text).and_then(|server| {
            let summary = summary(&server);
            engine::at(&Location::Server(server)).map(|_| summary)
        });
        match (built, expected.strip_prefix("error: ")) {
            (Err(problem), Some(part)) => {
                assert!(problem.contains(part) && !problem.contains("hunter2"), "{text}: {problem}")
            }
            (built, _) => assert_eq!(built.as_deref(), Ok(expected), "{text}"),
        }
    }
}

#[test]
fn a_password_file_is_read_as_libpq_does() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, b"\xef\xbb\xbf# caf\xe9\r\nh:5432:other:u:no\r\nh:*:*:u:a\\:b\\\\\r\n*:*:*:*:last").unwrap();
    let password = |user| password_from_file(file.path(), ["h", "5432", "db", user]);
    assert_eq!([password("u"), password("v")], [Some(r"a:b\".to_owned()), Some("last".to_owned())]);
    assert!(std::process::Command::new("chmod").arg("640").arg(file.path()).status().unwrap().success());
    assert_eq!(password("u"), None);
}

#[test]
fn fuzz_urls() {
    let samples = [
        "mysql://reader:hunter2@127.0.0.1:3306/shop?ssl-mode=required",
        "postgres://reader:hunter2@127.0.0.1,[::1]:5433/shop?sslmode=disable&application_name=a%20b",
        "sqlserver://reader:hunter2@[::1]:1433/shop?encrypt=strict",
        "clickhouse://reader:hunter2@127.0.0.1/shop",
        "snowflake://reader:hunter2@a-b/shop/public?role=%22r%22&endpoint=http://127.0.0.1:1",
        "bigquery://p/d?max_bytes_billed=1GiB&access_token=t&endpoint=http://127.0.0.1:1",
        "reader:secret@tcp(127.0.0.1:3306)/shop?tls=false",
        r"host=127.0.0.1 user=reader password='a \'b' dbname=shop",
        r"Server=tcp:127.0.0.1\main,1433;User ID=reader;Password={a;}}b};Encrypt=false",
    ];
    crate::fuzzing::feed_text(&samples, |text| {
        let shown = Location::parse(text.as_ref(), ".".as_ref()).and_then(|location| match location {
            Location::Server(_) => engine::at(&location).map(|_| format!("{location:?} {}", location.default_name())),
            _ => Ok(String::new()),
        });
        let is_password = text.split_once(':').is_some_and(|(_, rest)| rest.starts_with("//reader:hunter2"));
        let is_alone = text.to_lowercase().matches("hunter").count() == 1;
        assert!(!(is_password && is_alone && format!("{shown:?}").contains("hunter2")), "{text}: {shown:?}");
    });
}
