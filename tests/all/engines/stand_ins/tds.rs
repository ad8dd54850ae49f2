//! The packets and tokens of [MS-TDS], as a server writes them.

use std::io::{self, Read, Write};

pub const SQL_BATCH: u8 = 1;
pub const REPLY: u8 = 4;
pub const ATTENTION: u8 = 6;
pub const LOGIN: u8 = 16;
pub const PRELOGIN: u8 = 18;

pub const DONE_ERROR: u16 = 0x02;
pub const DONE_ATTENTION: u16 = 0x20;

const PACKET_BYTES: usize = 4096;
const HEADER_BYTES: usize = 8;

pub fn read_message(from: &mut dyn Read) -> io::Result<(u8, Vec<u8>)> {
    let (mut header, mut message) = ([0; HEADER_BYTES], Vec::new());
    loop {
        from.read_exact(&mut header)?;
        let (start, length) = (message.len(), usize::from(u16::from_be_bytes([header[2], header[3]])));
        assert!(length <= PACKET_BYTES, "a packet is larger than was agreed");
        message.resize(start + length - HEADER_BYTES, 0);
        from.read_exact(&mut message[start..])?;
        if header[1] & 1 == 1 {
            return Ok((header[0], message));
        }
    }
}

pub fn write_packets(to: &mut dyn Write, kind: u8, bytes: &[u8], ends_message: bool) -> io::Result<()> {
    let mut parts = bytes.chunks(PACKET_BYTES - HEADER_BYTES).peekable();
    while let Some(part) = parts.next() {
        let [high, low] = ((part.len() + HEADER_BYTES) as u16).to_be_bytes();
        to.write_all(
            &[&[kind, u8::from(ends_message && parts.peek().is_none()), high, low, 0, 51, 1, 0], part].concat(),
        )?;
    }
    to.flush()
}

pub fn wide(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn narrow(bytes: &[u8]) -> String {
    String::from_utf16(&bytes.chunks(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]])).collect::<Vec<_>>()).unwrap()
}

fn short_text(text: &str) -> Vec<u8> {
    [vec![text.len() as u8], wide(text)].concat()
}

pub fn sized(token: u8, body: &[u8]) -> Vec<u8> {
    [&[token][..], &(body.len() as u16).to_le_bytes(), body].concat()
}

pub fn login_accepted() -> Vec<u8> {
    sized(0xAD, &[&[1, 0x74, 0, 0, 4][..], &short_text("Stand-in"), &[16, 0, 0, 0]].concat())
}

pub fn done(status: u16) -> Vec<u8> {
    [&[0xFD][..], &status.to_le_bytes(), &[0; 10]].concat()
}

pub fn error(number: u32, severity: u8, message: &str) -> Vec<u8> {
    let body = [
        &number.to_le_bytes()[..],
        &[1, severity],
        &(message.len() as u16).to_le_bytes(),
        &wide(message),
        &[0, 0, 1, 0, 0, 0],
    ]
    .concat();
    [sized(0xAA, &body), done(DONE_ERROR)].concat()
}

/// Each column is a name and a TYPE_INFO.
pub fn columns(columns: &[(&str, &[u8])]) -> Vec<u8> {
    let described = columns.iter().flat_map(|(name, kind)| [&[0, 0, 0, 0, 1, 0], *kind, &short_text(name)].concat());
    [0x81].into_iter().chain((columns.len() as u16).to_le_bytes()).chain(described).collect()
}

pub const BIGINT: &[u8] = &[0x26, 8];
pub const NVARCHAR_MAX: &[u8] = &[0xE7, 0xFF, 0xFF, 0x09, 0x04, 0xD0, 0x00, 0x34];

/// A value whose length takes one byte.
pub fn short_value(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

/// A value of a `max` type, in one chunk.
pub fn long_value(bytes: Option<&[u8]>) -> Vec<u8> {
    let Some(bytes) = bytes else { return vec![0xFF; 8] };
    [&(bytes.len() as u64).to_le_bytes()[..], &(bytes.len() as u32).to_le_bytes(), bytes, &[0; 4]].concat()
}
