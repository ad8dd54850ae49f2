//! What a server takes for its first start and for large messages, and what it gives back. It needs Linux.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::server::{self, Server};
use crate::{milliseconds, resident_megabytes, verdict};

pub async fn run(database: &Path) {
    let folder = tempfile::tempdir().expect("a folder");
    let config =
        format!("datasources.db.url = {database:?}\nlimits = {{ max_rows = 1000000, max_result_bytes = '1GiB' }}");
    let (server, client) = server::start(folder.path(), &config);
    println!("\nA server's resident memory, in MB\n{:<28}{:>8}{:>8}{:>12}", "", "ms", "peak", "afterwards");
    let first_answer = async { assert_eq!(client.execute("", "SELECT 1").await["status"], "ok") };
    println!("  peak: {}", verdict(measure(&server, "the first start", first_answer).await, 600.0));

    let arguments = json!({"sql": "SELECT 1", "params": vec![1; 1_000_000]});
    let refusal = async { assert_eq!(client.execute_with("", arguments).await["status"], "refused") };
    measure(&server, "2 MB of parameters", refusal).await;

    let mut bytes = 0;
    let result = async { bytes = client.execute("", "SELECT * FROM orders").await.to_string().len() };
    let before = resident_megabytes(server.0.id());
    let peak = measure(&server, "a large result", result).await;
    let size = bytes as f64 / 1e6;
    println!("  it has {size:.0} MB, and takes {:.1} times that", (peak - before) / size);
}

/// Gives the peak.
async fn measure(Server(process): &Server, label: &str, work: impl Future) -> f64 {
    let file = |name: &str| format!("/proc/{}/{name}", process.id());
    std::fs::write(file("clear_refs"), "5").expect("the peak to be reset");
    let time = milliseconds(work).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    let status = std::fs::read_to_string(file("status")).expect("its status");
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).expect("its peak");
    let peak = kibibytes.parse::<f64>().expect("a number") * 1024.0 / 1e6;
    println!("{label:<28}{time:>8.0}{peak:>8.0}{:>12.0}", resident_megabytes(process.id()));
    peak
}
