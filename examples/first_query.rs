//! One query, under a deadline. From the project's folder: `cargo run --example first_query`.

use std::time::Duration;

use sqlcordon::{Cordon, Datasource, Overrides, Request};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cordon = Cordon::builder()
        .datasource(Datasource::sqlite("shop", "fixtures/shop.sqlite"))
        .limits(Overrides::new().timeout(Duration::from_secs(2)))
        .build()?;
    let request = Request::new("SELECT count(*) FROM customers WHERE id > ?").param(2);
    println!("{:?}", cordon.query(request).await.into_result()?.rows);
    cordon.shutdown().await;
    Ok(())
}
