//! A store of 100,000 organisations, beside one of 100.

use std::path::Path;
use std::time::Instant;

use sha2::{Digest, Sha256};

use crate::{milliseconds, percentile, resident_megabytes, server, verdict};

const SIZES: [u32; 2] = [100, 100_000];
const ROUNDS: usize = 5;
const CALLS: u32 = 2000;
const LOOK_UP: &str = "SELECT * FROM customer WHERE c_custkey = 7";

pub async fn run(database: &Path) {
    let config = format!(
        "store.url = 'store.sqlite'\ndatasources.db.url = {database:?}\n\
         [plans.free]\ndatasources = ['db']\nrate = '1000/s'\nquota = {{ per = 'day', calls = 1000000 }}"
    );
    let folders = SIZES.map(|_| tempfile::tempdir().expect("a folder"));
    for (folder, size) in folders.iter().zip(SIZES) {
        // This makes the store, and fills the cache of machine code.
        let (_server, client) = server::start(folder.path(), &config);
        fill(&folder.path().join("store.sqlite"), size).expect("a full store");
        client.execute("0", LOOK_UP).await;
    }

    let mut samples = [const { [const { Vec::new() }; 4] }; 2];
    for _ in 0..ROUNDS {
        for ((folder, size), [start, known, new, memory]) in folders.iter().zip(SIZES).zip(&mut samples) {
            let started = Instant::now();
            let (server, client) = server::start(folder.path(), &config);
            let look_up = async |org: u32| assert_eq!(client.execute(&org.to_string(), LOOK_UP).await["status"], "ok");
            look_up(0).await;
            start.push(started.elapsed().as_secs_f64() * 1e3);
            for turn in 0..CALLS {
                known.push(milliseconds(look_up(turn % SIZES[0] * (size / SIZES[0]))).await);
            }
            for _ in 0..CALLS {
                new.push(milliseconds(look_up(fastrand::u32(..size))).await);
            }
            memory.push(resident_megabytes(server.0.id()));
        }
    }
    println!("\nWith 100 and 100,000 organisations in the store, median of {ROUNDS} interleaved rounds");
    let figures = ["Start to first answer, ms", "A look-up by one of 100, ms", "A look-up by any, ms", "Resident, MB"];
    let [few, many] = samples.map(|samples| samples.map(|mut values| percentile(&mut values, 50)));
    for (figure, (few, many)) in figures.into_iter().zip(few.into_iter().zip(many)) {
        println!("{figure:<30}{few:>8.2}{many:>8.2}  {}", verdict(many / few, 1.5));
    }
}

/// Each organisation's token is its number.
fn fill(store: &Path, size: u32) -> rusqlite::Result<()> {
    let mut connection = rusqlite::Connection::open(store)?;
    let rows = connection.transaction()?;
    for number in 0..size {
        let (name, digest) =
            (format!("org{number}"), format!("sha256:{}", hex::encode(Sha256::digest(number.to_string()))));
        let settings = format!(r#"{{"plan":"free","attributes":{{"tenant_id":{number}}}}}"#);
        rows.execute("INSERT INTO sqlcordon_orgs VALUES (?, ?)", [&name, &settings])?;
        rows.execute("INSERT INTO sqlcordon_tokens VALUES (?1, ?2, json_object('digest', ?1))", [&digest, &name])?;
    }
    rows.commit()
}
