//! A TCP proxy that can go silent, or swap a statement for another behind the host's back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Proxy {
    pub port: u16,
    /// While it is false, connections stay open and nothing is passed on.
    pub is_open: watch::Sender<bool>,
    pub has_swapped: AtomicBool,
    swaps: Vec<[Vec<u8>; 2]>,
}

impl Proxy {
    /// The two texts of a swap are equally long. They are looked for in UTF-8 and in UTF-16.
    pub async fn to(server: u16, swap: Option<[&str; 2]>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let swaps = swap.into_iter().flat_map(|texts| [texts.map(Vec::from), texts.map(wide)]).collect();
        let port = listener.local_addr().unwrap().port();
        let proxy = Arc::new(Self { port, is_open: watch::Sender::new(true), has_swapped: false.into(), swaps });
        let shared = proxy.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let Ok(far) = TcpStream::connect(("127.0.0.1", server)).await else { continue };
                let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
                tokio::spawn(shared.clone().pass(from_near, to_far));
                tokio::spawn(shared.clone().pass(from_far, to_near));
            }
        });
        proxy
    }

    async fn pass(self: Arc<Self>, mut from: OwnedReadHalf, mut to: OwnedWriteHalf) {
        let (mut buffer, mut is_open) = (vec![0; 65_536], self.is_open.subscribe());
        loop {
            let length = from.read(&mut buffer).await.unwrap_or(0);
            for [old, new] in &self.swaps {
                if let Some(start) = buffer[..length].windows(old.len()).position(|window| window == old) {
                    buffer[start..start + old.len()].copy_from_slice(new);
                    self.has_swapped.store(true, Ordering::Relaxed);
                }
            }
            _ = is_open.wait_for(|is_open| *is_open).await;
            if length == 0 || to.write_all(&buffer[..length]).await.is_err() {
                return;
            }
        }
    }
}
