//! Loads the rows of the `tpchgen` crate into a SQLite file, once.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params_from_iter};
use tpchgen::generators as tpch;

pub fn database(scale: f64) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("tpch-{scale}.sqlite"));
    if !path.exists() {
        let unfinished = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).expect("a new file");
        fill(&Connection::open(unfinished.path()).expect("a new database"), scale).expect("the rows to load");
        unfinished.persist(&path).expect("the file to move");
    }
    path
}

fn fill(database: &Connection, scale: f64) -> rusqlite::Result<()> {
    database.execute_batch("PRAGMA journal_mode = OFF; BEGIN")?;
    let columns = "r_regionkey INTEGER PRIMARY KEY, r_name TEXT, r_comment TEXT";
    load(database, "region", columns, tpch::RegionGenerator::new(scale, 1, 1).iter())?;
    let columns = "n_nationkey INTEGER PRIMARY KEY, n_name TEXT, n_regionkey INT, n_comment TEXT";
    load(database, "nation", columns, tpch::NationGenerator::new(scale, 1, 1).iter())?;
    let columns = "p_partkey INTEGER PRIMARY KEY, p_name TEXT, p_mfgr TEXT, p_brand TEXT, p_type TEXT, p_size INT, \
                   p_container TEXT, p_retailprice DECIMAL, p_comment TEXT";
    load(database, "part", columns, tpch::PartGenerator::new(scale, 1, 1).iter())?;
    let columns = "s_suppkey INTEGER PRIMARY KEY, s_name TEXT, s_address TEXT, s_nationkey INT, s_phone TEXT, \
                   s_acctbal DECIMAL, s_comment TEXT";
    load(database, "supplier", columns, tpch::SupplierGenerator::new(scale, 1, 1).iter())?;
    let columns = "ps_partkey INT, ps_suppkey INT, ps_availqty INT, ps_supplycost DECIMAL, ps_comment TEXT, \
                   PRIMARY KEY (ps_partkey, ps_suppkey)";
    load(database, "partsupp", columns, tpch::PartSuppGenerator::new(scale, 1, 1).iter())?;
    let columns = "c_custkey INTEGER PRIMARY KEY, c_name TEXT, c_address TEXT, c_nationkey INT, c_phone TEXT, \
                   c_acctbal DECIMAL, c_mktsegment TEXT, c_comment TEXT";
    load(database, "customer", columns, tpch::CustomerGenerator::new(scale, 1, 1).iter())?;
    let columns = "o_orderkey INTEGER PRIMARY KEY, o_custkey INT, o_orderstatus TEXT, o_totalprice DECIMAL, \
                   o_orderdate DATE, o_orderpriority TEXT, o_clerk TEXT, o_shippriority INT, o_comment TEXT";
    load(database, "orders", columns, tpch::OrderGenerator::new(scale, 1, 1).iter())?;
    let columns = "l_orderkey INT, l_partkey INT, l_suppkey INT, l_linenumber INT, l_quantity DECIMAL, \
                   l_extendedprice DECIMAL, l_discount DECIMAL, l_tax DECIMAL, l_returnflag TEXT, l_linestatus TEXT, \
                   l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE, l_shipinstruct TEXT, l_shipmode TEXT, \
                   l_comment TEXT, PRIMARY KEY (l_orderkey, l_linenumber)";
    load(database, "lineitem", columns, tpch::LineItemGenerator::new(scale, 1, 1).iter())?;
    // Without these, Q17, Q20 and Q22 take minutes on either side.
    database.execute_batch(
        "CREATE INDEX by_part ON lineitem (l_partkey, l_suppkey); CREATE INDEX by_customer ON orders (o_custkey); COMMIT",
    )
}

/// A row displays as its fields, each followed by `|`. Column affinity gives them their types.
fn load(database: &Connection, table: &str, columns: &str, rows: impl Iterator<Item: Display>) -> rusqlite::Result<()> {
    database.execute_batch(&format!("CREATE TABLE {table} ({columns})"))?;
    let count = database.prepare(&format!("SELECT * FROM {table}"))?.column_count();
    let mut insert = database.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; count].join(",")))?;
    for row in rows {
        insert.execute(params_from_iter(row.to_string().split_terminator('|')))?;
    }
    Ok(())
}
