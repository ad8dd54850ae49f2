//! PostgreSQL's catalog, which is read whole only when it has changed.

use tokio_postgres::{Client, Error, SimpleQueryMessage};

use crate::engine::remote::{CatalogQueries, SearchPath};
use crate::schema::Table;

/// Differs whenever the name, columns or parents of the table `c` do. As `regclass`, a table is also
/// spelt in another way once a new one takes its name on the search path.
macro_rules! version_of_c {
    () => {
        "concat(c.oid::regclass, c.relnamespace::regnamespace,
           ARRAY(SELECT (attname, atttypid, attcollation, attacl) FROM pg_catalog.pg_attribute
                 WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
           ARRAY(SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno))"
    };
}

const TABLES: &str = concat!(
    "WITH RECURSIVE up(child, ancestor) AS (
       SELECT inhrelid, inhparent FROM pg_catalog.pg_inherits
       UNION SELECT child, inhparent FROM up JOIN pg_catalog.pg_inherits ON inhrelid = ancestor)
     SELECT n.nspname, c.relname, c.oid::int8, ",
    version_of_c!(),
    ", ancestors, c.relispartition
     FROM pg_catalog.pg_class c
     JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
     LEFT JOIN (SELECT child, array_agg(ancestor::int8 ORDER BY ancestor) AS ancestors FROM up GROUP BY 1) a ON child = c.oid
     WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
     ORDER BY 3"
);

const TYPES: &str = "SELECT n.nspname, t.typname FROM pg_catalog.pg_type t
    JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace
    LEFT JOIN pg_catalog.pg_class c ON c.oid = t.typrelid
    WHERE (t.typrelid = 0 OR c.relkind = 'c') AND NOT (t.typelem <> 0 AND t.typname LIKE '\\_%') ORDER BY 1, 2";

/// Redshift has no `unnest`.
const STANDARD_SEARCH_PATH: &str = "SELECT (current_schemas(false))[place]::text, current_database()::text
    FROM generate_series(1, 64) AS places (place) ORDER BY place";

/// While no transaction has ended, nothing has changed.
const SNAPSHOT: &str = "SELECT txid_current_snapshot()::text, pg_postmaster_start_time(), current_schemas(false)";

/// Each change to a row of these tables gives it a new `xmin`.
const CATALOG_ROWS: &str = "SELECT count(*), sum(xmin::text::int8), current_schemas(false),
      (SELECT (rolsuper, rolinherit)::text FROM pg_catalog.pg_roles WHERE rolname = current_user)
    FROM (SELECT xmin FROM pg_catalog.pg_class WHERE relpersistence <> 't'
      UNION ALL SELECT xmin FROM pg_catalog.pg_attribute WHERE attnum > 0
      UNION ALL SELECT xmin FROM pg_catalog.pg_auth_members
      UNION ALL SELECT xmin FROM pg_catalog.pg_constraint
      UNION ALL SELECT xmin FROM pg_catalog.pg_description
      UNION ALL SELECT xmin FROM pg_catalog.pg_inherits
      UNION ALL SELECT xmin FROM pg_catalog.pg_namespace
      UNION ALL SELECT xmin FROM pg_catalog.pg_type) c";

pub(super) fn queries() -> CatalogQueries<'static> {
    let search_path = SearchPath::Asked("SELECT unnest(current_schemas(false)), current_database()");
    CatalogQueries {
        foreign_keys: Some(include_str!("foreign_keys.sql")),
        tables: Some(TABLES),
        types: Some(TYPES),
        versions: &[SNAPSHOT, CATALOG_ROWS],
        ..CatalogQueries::new(include_str!("columns.sql"), search_path)
    }
}

/// For a server that has the protocol, and not all of the catalog. It is read anew for each call.
pub(super) fn standard_queries() -> CatalogQueries<'static> {
    CatalogQueries::new(include_str!("standard_columns.sql"), SearchPath::Asked(STANDARD_SEARCH_PATH))
}

/// Whether the server still has these tables as they are described. The cost does not grow with the catalog.
pub(super) async fn are_current(client: &Client, tables: &[&Table]) -> Result<bool, Error> {
    let Some(mut expected) = tables.iter().map(|table| table.version.as_ref()).collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    if expected.is_empty() {
        return Ok(true);
    }
    expected.sort();
    let ids: Vec<String> = expected.iter().map(|(id, _)| id.to_string()).collect();
    let sql = format!(
        "SELECT {} FROM pg_catalog.pg_class c WHERE c.oid = ANY ('{{{}}}') ORDER BY c.oid",
        version_of_c!(),
        ids.join(",")
    );
    let messages = client.simple_query(&sql).await?;
    let versions = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    Ok(versions.eq(expected.iter().map(|(_, version)| version.as_str())))
}
