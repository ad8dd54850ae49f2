//! The packets and tokens of [MS-TDS], as a server writes them.

use std::io::{self, Read, Write};

use bytes::Buf;
use rusqlite::types::Value;

pub const SQL_BATCH: u8 = 1;
pub const RPC: u8 = 3;
pub const REPLY: u8 = 4;
pub const ATTENTION: u8 = 6;
pub const LOGIN: u8 = 16;
pub const PRELOGIN: u8 = 18;

pub const DONE_ERROR: u16 = 0x02;
pub const DONE_ATTENTION: u16 = 0x20;

/// Its id, and no options.
pub const SP_EXECUTESQL: &[u8] = &[0xFF, 0xFF, 10, 0, 0, 0];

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

/// In a procedure a statement ends with DONEINPROC, and then come RETURNSTATUS and DONEPROC.
pub fn inside_procedure(mut tokens: Vec<u8>) -> Vec<u8> {
    let last = tokens.len() - done(0).len();
    if tokens[last..] != done(DONE_ATTENTION) {
        (tokens[last], tokens[last + 1]) = (0xFF, tokens[last + 1] | 1);
        tokens.extend([&[0x79, 0, 0, 0, 0, 0xFE][..], &done(0)[1..]].concat());
    }
    tokens
}

/// Each is a name, a status, a TYPE_INFO and a value, which here is never of a `max` type.
pub fn rpc_arguments(mut bytes: &[u8]) -> Vec<(String, Value)> {
    let mut arguments = Vec::new();
    while let Ok(letters) = bytes.try_get_u8() {
        let name = narrow(&bytes.copy_to_bytes(2 * usize::from(letters)));
        assert_eq!(bytes.get_u8(), 0, "an argument is passed by value");
        let value = match bytes.get_u8() {
            0x1F => Value::Null,
            kind @ (0x26 | 0x68 | 0x6D) => {
                let (declared, length) = (bytes.get_u8(), bytes.get_u8());
                assert_eq!(declared, length);
                if kind == 0x6D {
                    Value::Real(bytes.get_f64_le())
                } else {
                    Value::Integer(bytes.get_int_le(length.into()))
                }
            }
            kind @ (0xA5 | 0xE7) => {
                assert!(bytes.get_u16_le() <= 8000);
                bytes.advance(if kind == 0xE7 { 5 } else { 0 });
                let length = bytes.get_u16_le();
                let content = bytes.copy_to_bytes(length.into());
                if kind == 0xE7 { Value::Text(narrow(&content)) } else { Value::Blob(content.into()) }
            }
            kind => panic!("an argument of type {kind:#x}"),
        };
        arguments.push((name, value));
    }
    arguments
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
