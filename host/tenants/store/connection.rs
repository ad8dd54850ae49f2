//! One connection to the store, which is brought up to date when it is made.

use std::path::{Path, PathBuf};
#[cfg(feature = "postgres")]
use std::sync::Arc;

use rusqlite::{TransactionBehavior, params_from_iter};

use super::{Rows, Statement};
use crate::callback::BoxError;
use crate::engine::OwnDatabase;
#[cfg(feature = "postgres")]
use crate::engine::PostgresLink;
use crate::os::{self, FileId};
use crate::own_sqlite::Schema;

/// Step `n` takes the store from format `n` to `n + 1`.
const MIGRATIONS: [&str; 1] = [include_str!("1.sql")];
/// "SQCS".
const APPLICATION_ID: i32 = 0x5351_4353;
/// It makes PostgreSQL order text by its bytes, as SQLite does anyway.
const BYTE_ORDER: &str = r#"COLLATE "C""#;

pub(super) enum Connection {
    Sqlite(rusqlite::Connection, PathBuf, Option<FileId>),
    #[cfg(feature = "postgres")]
    Postgres(Arc<PostgresLink>),
}

impl Connection {
    /// A file that has gone or been emptied is not made again, since a new store would start every quota anew.
    pub(super) fn reopen(database: &OwnDatabase) -> Result<Self, BoxError> {
        match database {
            OwnDatabase::Sqlite(path) if path.metadata()?.len() == 0 => Err("its file is empty".into()),
            _ => Self::open(database),
        }
    }

    pub(super) fn open(database: &OwnDatabase) -> Result<Self, BoxError> {
        match database {
            OwnDatabase::Sqlite(path) => {
                let (steps, identity) = (MIGRATIONS.map(|step| step.replace(BYTE_ORDER, "")), identity_of(path));
                let migrations = &steps.each_ref().map(String::as_str);
                let schema = Schema { name: "the store", application_id: APPLICATION_ID, migrations };
                Ok(Self::Sqlite(schema.open(path, true)?, path.clone(), identity))
            }
            #[cfg(feature = "postgres")]
            OwnDatabase::Postgres(server) => Ok(Self::Postgres(PostgresLink::new(server, &postgres_migration())?)),
            #[cfg(not(feature = "postgres"))]
            OwnDatabase::Postgres(_) => Err("it needs a build with the feature postgres".into()),
        }
    }

    /// False once its file has been moved or replaced.
    pub(super) fn is_current(&self) -> bool {
        match self {
            Self::Sqlite(_, path, identity) => identity_of(path) == *identity,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => true,
        }
    }

    pub(super) fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Rows>, BoxError> {
        match self {
            Self::Sqlite(connection, ..) => {
                let behaviour =
                    if statements.len() > 1 { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
                let transaction = connection.transaction_with_behavior(behaviour)?;
                let results =
                    statements.iter().map(|statement| query(&transaction, statement)).collect::<Result<_, _>>()?;
                transaction.commit()?;
                Ok(results)
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(link) => {
                let optional = |(sql, parameters): Statement| (sql, parameters.into_iter().map(Some).collect());
                link.run(statements.into_iter().map(optional).collect())
            }
        }
    }
}

fn identity_of(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|file| os::id_of(&file))
}

fn query(connection: &rusqlite::Connection, (sql, parameters): &Statement) -> rusqlite::Result<Rows> {
    let mut statement = connection.prepare_cached(&sql.replace('$', "?"))?;
    let columns = statement.column_count();
    statement
        .query_map(params_from_iter(parameters), |row| (0..columns).map(|column| row.get(column)).collect())?
        .collect()
}

/// The format is in a table's comment. The lock keeps hosts that start together from racing.
#[cfg(feature = "postgres")]
fn postgres_migration() -> String {
    let step = |(to, step): (usize, &str)| {
        format!(
            "IF format < {to} THEN {step} COMMENT ON TABLE sqlcordon_store IS 'sqlcordon store format {to}'; END IF;"
        )
    };
    let (steps, newest) = ((1..).zip(MIGRATIONS).map(step).collect::<String>(), MIGRATIONS.len());
    format!(
        "DO $$ DECLARE format int; BEGIN
           PERFORM pg_advisory_xact_lock(hashtext('sqlcordon_store'));
           format := coalesce(split_part(obj_description(to_regclass('sqlcordon_store'), 'pg_class'), ' ', 4)::int, 0);
           IF format > {newest} THEN RAISE 'a newer sqlcordon wrote it, in format %', format; END IF;
           {steps}
         END $$"
    )
}
