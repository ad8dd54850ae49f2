//! Reads and changes the store's organisations and tokens.

use std::sync::Arc;

use super::{Rows, Statement, Store, statement};
use crate::callback::BoxError;
use crate::config::{Org, Settings};
use crate::tenants::OwnedToken;
use crate::token::{Token, TokenDigest};

/// A host that has missed more changes than this forgets all that it knows.
const KEPT_CHANGES: &str = "10000";
const ADD_TOKEN: &str =
    "INSERT INTO sqlcordon_tokens SELECT $1, name, $3 FROM sqlcordon_orgs WHERE name = $2 RETURNING org";
const CHANGE_TOKEN: &str = "UPDATE sqlcordon_tokens SET settings = $3 WHERE digest = $1 AND org = $2";

impl Store {
    /// Without its tokens.
    pub(crate) fn org(&self, name: &str) -> Result<Option<Org>, BoxError> {
        // No stored name has one, and PostgreSQL would refuse it.
        if name.contains('\0') {
            return Ok(None);
        }
        self.select("SELECT name, settings FROM sqlcordon_orgs WHERE name = $1", &[name])?.pop().map(to_org).transpose()
    }

    /// The first `most` after that name that have `search` in theirs, in any case.
    pub(crate) fn orgs(&self, search: &str, after: &str, most: u32) -> Result<Vec<Org>, BoxError> {
        let sql = format!(
            "SELECT name, settings FROM sqlcordon_orgs
             WHERE name > $1 AND ($2 = '' OR replace(lower(name), $2, '') <> lower(name)) ORDER BY name LIMIT {most}"
        );
        self.select(&sql, &[after, &search.to_ascii_lowercase()])?.into_iter().map(to_org).collect()
    }

    pub(crate) fn token(&self, digest: &TokenDigest) -> Result<Option<OwnedToken>, BoxError> {
        let rows =
            self.select("SELECT org, settings FROM sqlcordon_tokens WHERE digest = $1", &[&String::from(*digest)])?;
        rows.first().map(|row| Ok((Arc::from(&*row[0]), serde_json::from_str(&row[1])?))).transpose()
    }

    pub(crate) fn tokens_of(&self, org: &str) -> Result<Vec<Token>, BoxError> {
        let rows = self.select("SELECT settings FROM sqlcordon_tokens WHERE org = $1 ORDER BY digest", &[org])?;
        rows.iter().map(|row| Ok(serde_json::from_str(&row[0])?)).collect()
    }

    /// Its tokens stay, unless `settings` list some. Of those, one that is in `shown` is kept if it is still there, and
    /// is not brought back if it has been revoked. True if the organisation was there before.
    pub(crate) fn put_org(&self, name: &str, settings: &Settings, shown: &[TokenDigest]) -> Result<bool, BoxError> {
        let upsert =
            "INSERT INTO sqlcordon_orgs VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET settings = excluded.settings";
        let mut statements = vec![
            statement("SELECT name FROM sqlcordon_orgs WHERE name = $1", &[name]),
            statement(upsert, &[name, &settings.written]),
        ];
        if let Some(tokens) = &settings.tokens {
            let kept: String = shown.iter().copied().map(String::from).collect();
            let others = "DELETE FROM sqlcordon_tokens WHERE org = $1 AND replace($2, digest, '') = $2";
            statements.push(statement(others, &[name, &kept]));
            let write = |token: &Token| {
                write_token(if shown.contains(&token.digest) { CHANGE_TOKEN } else { ADD_TOKEN }, name, token)
            };
            statements.extend(tokens.iter().map(write));
        }
        self.change(name, statements)
    }

    /// With its tokens. Its usage stays, so that signing up again renews no quota. False if there was none.
    pub(crate) fn delete_org(&self, name: &str) -> Result<bool, BoxError> {
        let sql = [
            "DELETE FROM sqlcordon_orgs WHERE name = $1 RETURNING name",
            "DELETE FROM sqlcordon_tokens WHERE org = $1",
        ];
        self.change(name, sql.map(|sql| statement(sql, &[name])).into())
    }

    /// False if there is no such organisation.
    pub(crate) fn add_token(&self, org: &str, token: &Token) -> Result<bool, BoxError> {
        self.change(org, vec![write_token(ADD_TOKEN, org, token)])
    }

    /// False if the organisation has no such token.
    pub(crate) fn delete_token(&self, org: &str, digest: TokenDigest) -> Result<bool, BoxError> {
        let sql = "DELETE FROM sqlcordon_tokens WHERE org = $1 AND digest = $2 RETURNING org";
        self.change(org, vec![statement(sql, &[org, &String::from(digest)])])
    }

    /// The newest version, and the organisations that have changed since `version`, unless those are not known.
    pub(crate) fn changes_since(&self, version: Option<i64>) -> Result<(i64, Option<Vec<String>>), BoxError> {
        let sql = "SELECT CAST(s.version AS text), coalesce(c.org, '')
                   FROM sqlcordon_store s LEFT JOIN sqlcordon_changes c ON c.version > CAST($1 AS bigint)";
        let rows = self.select(sql, &[&version.unwrap_or(i64::MAX).to_string()])?;
        let newest: i64 = rows.first().ok_or("the table sqlcordon_store is empty")?[0].parse()?;
        let changed: Vec<String> =
            rows.into_iter().filter_map(|mut row| row.pop()).filter(|org| !org.is_empty()).collect();
        Ok((newest, Some(changed).filter(|changed| version == Some(newest - changed.len() as i64))))
    }

    /// Gives whether the first of `statements` returned a row.
    fn change(&self, org: &str, statements: Vec<Statement>) -> Result<bool, BoxError> {
        // Its lock on that row makes changes commit in the order of their versions.
        let count = statement("UPDATE sqlcordon_store SET version = version + 1", &[]);
        let log = statement("INSERT INTO sqlcordon_changes SELECT version, $1 FROM sqlcordon_store", &[org]);
        let prune =
            "DELETE FROM sqlcordon_changes WHERE version <= (SELECT version FROM sqlcordon_store) - CAST($1 AS bigint)";
        let all = [count].into_iter().chain(statements).chain([log, statement(prune, &[KEPT_CHANGES])]);
        let results: Vec<Rows> = self.run(all.collect())?;
        Ok(!results[1].is_empty())
    }
}

fn write_token(sql: &str, org: &str, token: &Token) -> Statement {
    statement(sql, &[&String::from(token.digest), org, &serde_json::json!(token).to_string()])
}

fn to_org(row: Vec<String>) -> Result<Org, BoxError> {
    let settings = Settings::parse(serde_json::from_str(&row[1])?);
    let settings = settings.map_err(|problem| format!("in the settings of {}: {}", row[0], problem.message))?;
    Ok(Org { name: row[0].clone(), settings })
}
