//! A stand-in for SQL Server: TDS 7.4 with or without TLS, and TDS 8.0.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::types::Value;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::tds::*;
use super::warehouse::{Failure, Plan, Table, Warehouse};

const TLS_HANDSHAKE: u8 = 22;
const ENCRYPTION_OPTION: u8 = 1;
const ENCRYPTION_ON: u8 = 1;
const ENCRYPTION_NOT_SUPPORTED: u8 = 2;
const SETTINGS: &[&str] = &["DEADLOCK_PRIORITY", "LOCK_TIMEOUT", "QUOTED_IDENTIFIER", "TEXTSIZE", "XACT_ABORT"];
const TRANSACTION: [u8; 8] = [7, 0, 0, 0, 51, 0, 0, 0];

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// Closes a connection when the server stops.
struct Plug(TcpStream);

impl Drop for Plug {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

pub async fn serve(listener: tokio::net::TcpListener, warehouse: Arc<Warehouse>, folder: &Path) {
    let chain = vec![CertificateDer::from_pem_file(folder.join("tls.pem")).unwrap()];
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_protocol_versions(&[&rustls::version::TLS12]).unwrap().with_no_client_auth();
    let mut tls =
        builder.with_single_cert(chain, PrivateKeyDer::from_pem_file(folder.join("tls.key")).unwrap()).unwrap();
    tls.alpn_protocols = vec![b"tds/8.0".into()];
    let (tls, mut plugs) = (Arc::new(tls), Vec::new());
    while let Ok((socket, _)) = listener.accept().await {
        let (socket, warehouse, tls) = (socket.into_std().unwrap(), warehouse.clone(), tls.clone());
        socket.set_nonblocking(false).and_then(|()| socket.set_nodelay(true)).unwrap();
        plugs.push(Plug(socket.try_clone().unwrap()));
        std::thread::spawn(move || {
            let _plug = Plug(socket.try_clone()?);
            let stream = negotiate(socket.try_clone()?, ServerConnection::new(tls).unwrap())?;
            Session { socket, stream, warehouse, can_write: false, uncommitted: None }.run()
        });
    }
}

fn negotiate(mut socket: TcpStream, mut tls: ServerConnection) -> io::Result<Box<dyn Stream>> {
    let mut first = [0];
    socket.peek(&mut first)?;
    if first == [TLS_HANDSHAKE] {
        let mut stream = StreamOwned::new(tls, socket);
        return prelogin(&mut stream).map(|_| Box::new(stream) as _);
    }
    if !prelogin(&mut socket)? {
        return Ok(Box::new(socket));
    }
    // In TDS 7, the handshake travels inside PRELOGIN packets.
    while tls.is_handshaking() {
        let ((kind, message), mut answer) = (read_message(&mut socket)?, Vec::new());
        assert_eq!(kind, PRELOGIN);
        tls.read_tls(&mut &*message)?;
        tls.process_new_packets().map_err(io::Error::other)?;
        while tls.wants_write() {
            tls.write_tls(&mut answer)?;
        }
        write_packets(&mut socket, PRELOGIN, &answer, true)?;
    }
    Ok(Box::new(StreamOwned::new(tls, socket)))
}

/// Whether the client takes encryption.
fn prelogin(stream: &mut dyn Stream) -> io::Result<bool> {
    let (kind, message) = read_message(stream)?;
    assert_eq!((kind, message[0]), (PRELOGIN, 0), "PRELOGIN comes first, and starts with VERSION");
    let option =
        message.chunks(5).take_while(|option| option[0] != 0xFF).find(|option| option[0] == ENCRYPTION_OPTION).unwrap();
    let is_encrypted = message[usize::from(u16::from_be_bytes([option[1], option[2]]))] != ENCRYPTION_NOT_SUPPORTED;
    let level = if is_encrypted { ENCRYPTION_ON } else { ENCRYPTION_NOT_SUPPORTED };
    write_packets(
        stream,
        REPLY,
        &[0, 0, 11, 0, 6, ENCRYPTION_OPTION, 0, 17, 0, 1, 0xFF, 16, 0, 0, 0, 0, 0, level],
        true,
    )?;
    Ok(is_encrypted)
}

struct Session {
    socket: TcpStream,
    stream: Box<dyn Stream>,
    warehouse: Arc<Warehouse>,
    can_write: bool,
    /// The writes of the open transaction, if there is one.
    uncommitted: Option<Vec<String>>,
}

impl Session {
    fn run(&mut self) -> io::Result<()> {
        if let Err(refusal) = self.log_in()? {
            return self.send(&refusal);
        }
        self.send(&[login_accepted(), done(0)].concat())?;
        loop {
            match read_message(&mut self.stream)? {
                (ATTENTION, message) if message.is_empty() => self.send(&done(DONE_ATTENTION))?,
                (kind @ (SQL_BATCH | RPC), message) => {
                    // ALL_HEADERS holds one header, with the transaction that the client believes itself in.
                    assert_eq!(message[..10], [22, 0, 0, 0, 18, 0, 0, 0, 2, 0]);
                    assert_eq!(message[10..18], if self.uncommitted.is_some() { TRANSACTION } else { [0; 8] });
                    match kind {
                        RPC => self.execute_sql(&message[22..])?,
                        _ => self.batch(&narrow(&message[22..]))?,
                    }
                }
                (kind, _) => panic!("a message of type {kind}"),
            }
        }
    }

    fn log_in(&mut self) -> io::Result<Result<(), Vec<u8>>> {
        let (kind, message) = read_message(&mut self.stream)?;
        let word = |at: usize| usize::from(u16::from_le_bytes([message[at], message[at + 1]]));
        assert_eq!((kind, word(0)), (LOGIN, message.len()));
        let field = |at: usize| &message[word(at)..word(at) + 2 * word(at + 2)];
        let password: Vec<u8> = field(44).iter().map(|byte| (byte ^ 0xA5).rotate_left(4)).collect();
        Ok(
            match self
                .warehouse
                .account(&narrow(&password))
                .filter(|is_admin| *is_admin == (narrow(field(40)) == "admin"))
            {
                None => Err(error(18456, 14, "Login failed for user.")),
                // As Azure's gateway does. Here the database's name says where to.
                Some(_) if narrow(field(68)).starts_with("to_") => {
                    let (port, host) = (narrow(field(68))[3..].parse::<u16>().unwrap(), wide("localhost\\main"));
                    let place = [&[0][..], &port.to_le_bytes(), &(host.len() as u16 / 2).to_le_bytes(), &host].concat();
                    let change = [&sized(20, &place)[..], &[0, 0]].concat();
                    if port == self.socket.local_addr()?.port() {
                        Ok(())
                    } else {
                        Err([login_accepted(), sized(0xE3, &change), done(0)].concat())
                    }
                }
                Some(_) if narrow(field(68)) != "db" => {
                    Err(error(4060, 11, "Cannot open database requested by the login."))
                }
                Some(can_write) => {
                    self.can_write = can_write;
                    Ok(())
                }
            },
        )
    }

    fn send(&mut self, tokens: &[u8]) -> io::Result<()> {
        write_packets(&mut self.stream, REPLY, tokens, true)
    }

    fn batch(&mut self, sql: &str) -> io::Result<()> {
        let is_setting = |statement: &str| {
            statement.strip_prefix("SET ").is_some_and(|rest| SETTINGS.iter().any(|name| rest.starts_with(name)))
        };
        let change = match sql.split("; ").filter(|statement| !is_setting(statement)).collect::<Vec<_>>()[..] {
            ["BEGIN TRANSACTION"] => {
                assert!(self.uncommitted.replace(Vec::new()).is_none(), "a transaction was left open");
                [&[8, 8][..], &TRANSACTION, &[0]].concat()
            }
            ["IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION"] => {
                self.uncommitted = None;
                [&[10, 0, 8][..], &TRANSACTION].concat()
            }
            [only] if only.contains("COMMIT") => {
                self.uncommitted.take().into_iter().flatten().for_each(|sql| self.warehouse.commit(&sql));
                [&[9, 0, 8][..], &TRANSACTION].concat()
            }
            _ => return self.statement(sql, &[]).and_then(|last| self.send(&last)),
        };
        self.send(&[sized(0xE3, &change), done(0)].concat())
    }

    fn execute_sql(&mut self, request: &[u8]) -> io::Result<()> {
        let arguments = rpc_arguments(request.strip_prefix(SP_EXECUTESQL).expect("only sp_executesql is called"));
        let (names, values): (Vec<String>, Vec<Value>) = arguments.into_iter().unzip();
        let [Value::Text(sql), Value::Text(declarations), params @ ..] = &*values else { panic!("{values:?}") };
        assert_eq!(
            declarations.split(',').map(|declared| declared.split(' ').next().unwrap()).collect::<Vec<_>>(),
            names[2..]
        );
        let last = self.statement(sql, params)?;
        self.send(&inside_procedure(last))
    }

    /// It has no timeout. Only an attention or a broken connection ends it. Gives the tokens that end the reply.
    fn statement(&mut self, sql: &str, params: &[Value]) -> io::Result<Vec<u8>> {
        let (plan, id) = (self.warehouse.plan(sql, params, self.can_write), uuid::Uuid::now_v7().to_string());
        self.warehouse.start(&id, sql, Plan::Runaway, Duration::from_secs(86_400));
        let last = match plan {
            Plan::Runaway => self.socket.peek(&mut [0]).and_then(|_| self.take_attention()),
            Plan::Table(table) => self.stream_rows(&table),
            Plan::Samples => Ok([samples(), done(0)].concat()),
            Plan::Write => {
                self.uncommitted
                    .as_mut()
                    .map_or_else(|| self.warehouse.commit(sql), |writes| writes.push(sql.to_owned()));
                Ok(done(0))
            }
            Plan::Fails(Failure::Syntax) => Ok(error(195, 15, "It is not a recognized built-in function name.")),
            Plan::Fails(Failure::NoTable(name)) => Ok(error(208, 16, &format!("Invalid object name '{name}'."))),
            Plan::Fails(Failure::NoColumn(name)) => Ok(error(207, 16, &format!("Invalid column name '{name}'."))),
            Plan::Fails(Failure::DivisionByZero) => {
                Ok([columns(&[("", BIGINT)]), error(8134, 16, "Divide by zero error encountered.")].concat())
            }
            Plan::Fails(Failure::Privilege) => {
                Ok(error(229, 14, "The INSERT permission was denied on the object 'parts'."))
            }
        };
        self.warehouse.cancel(&id);
        last
    }

    fn take_attention(&mut self) -> io::Result<Vec<u8>> {
        assert_eq!(
            read_message(&mut self.stream)?,
            (ATTENTION, Vec::new()),
            "only an attention may interrupt a request"
        );
        self.warehouse.requests.lock().push((super::Step::Cancel, std::time::Instant::now()));
        Ok(done(DONE_ATTENTION))
    }

    /// Gives the token that ends the reply.
    fn stream_rows(&mut self, table: &Table) -> io::Result<Vec<u8>> {
        let described = table
            .names
            .iter()
            .enumerate()
            .map(|(place, name)| (&**name, if table.is_integer(place) { BIGINT } else { NVARCHAR_MAX }));
        write_packets(&mut self.stream, REPLY, &columns(&described.collect::<Vec<_>>()), false)?;
        for index in 0..table.count {
            self.socket.set_nonblocking(true)?;
            let is_interrupted = self.socket.peek(&mut [0]).is_ok();
            self.socket.set_nonblocking(false)?;
            if is_interrupted {
                return self.take_attention();
            }
            let cells = table.row(index).iter().map(|cell| match cell {
                Value::Integer(number) => short_value(&number.to_le_bytes()),
                Value::Text(text) if text.len() > 1 << 20 => long_value(Some(&[b'x', 0].repeat(text.len()))),
                Value::Text(text) => long_value(Some(&wide(text))),
                _ => long_value(None),
            });
            write_packets(
                &mut self.stream,
                REPLY,
                &[vec![0xD1]].into_iter().chain(cells).collect::<Vec<_>>().concat(),
                false,
            )?;
        }
        Ok(done(0))
    }
}

fn samples() -> Vec<u8> {
    let leap_day = &738_944_u32.to_le_bytes()[..3];
    let cells: [(&[u8], Vec<u8>); 13] = [
        (BIGINT, short_value(&i64::MAX.to_le_bytes())),
        (&[0x6A, 5, 5, 2], short_value(&[0, 5, 0, 0, 0])),
        (&[0x6D, 4], short_value(&0.1_f32.to_le_bytes())),
        (&[0x68, 1], short_value(&[1])),
        (&[0xA5, 2, 0], vec![2, 0, 0, 0xFF]),
        (&[0x6E, 8], short_value(&[[0; 4], 123_400_u32.to_le_bytes()].concat())),
        (&[0x28], short_value(leap_day)),
        (&[0x29, 7], short_value(&360_001_234_567_u64.to_le_bytes()[..5])),
        (&[0x6F, 8], short_value(&[45_349_u32.to_le_bytes(), (36_000 * 300 + 2_u32).to_le_bytes()].concat())),
        // The time is in UTC.
        (&[0x2B, 0], short_value(&[&16_200_u32.to_le_bytes()[..3], leap_day, &330_i16.to_le_bytes()].concat())),
        (&[0x24, 16], short_value(&hex::decode("33221100554477668899AABBCCDDEEFF").unwrap())),
        (NVARCHAR_MAX, long_value(Some(&wide("é😀")))),
        (&[0x26, 4], short_value(&[])),
    ];
    let described: Vec<(&str, &[u8])> = cells.iter().map(|(kind, _)| ("", *kind)).collect();
    [columns(&described), vec![0xD1], cells.iter().flat_map(|(_, value)| value.clone()).collect()].concat()
}
