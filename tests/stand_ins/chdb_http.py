"""A stand-in for ClickHouse's HTTP interface, in front of the real engine in chdb. It prints its port."""

import sys
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

FOLDER = Path(sys.argv[1])
STORE = f"{FOLDER}/data?config-file={FOLDER}/config.xml"
TAG = "abcdefghijklmnop"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sql = self.rfile.read(int(self.headers["Content-Length"])).decode()
        settings = dict(parse_qsl(urlsplit(self.path).query))
        output_format = settings.pop("default_format")
        database = settings.pop("database")
        settings.pop("query_id", None)
        session = Session(STORE)
        try:
            session.query(f"USE {database}")
            # The profile of the account `viewer`.
            if b64decode(self.headers["Authorization"].split()[1]).startswith(b"viewer:"):
                session.query("SET readonly = 1")
            for name, value in settings.items():
                session.query("SET {} = '{}'".format(name, value.replace("\\", "\\\\").replace("'", "''")))
            self.reply(200, session.query(sql, output_format).bytes())
        except RuntimeError as error:
            if "throwIf" in sql:
                # How a server reports an error once it has begun to send rows.
                frame = f"\r\n__exception__\r\n{TAG}\r\n{error}\n{len(str(error)) + 1} {TAG}\r\n__exception__\r\n"
                self.reply(200, b"n\nUInt8\n0\n" + frame.encode())
            else:
                self.reply(500, str(error).encode())
        finally:
            session.close()

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("X-ClickHouse-Exception-Tag", TAG)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


POLICY = "<default><notes><filter>tenant = getSetting('log_comment')</filter></notes></default>"
(FOLDER / "config.xml").write_text(f"<clickhouse><users_config>{FOLDER}/users.xml</users_config></clickhouse>")
(FOLDER / "users.xml").write_text(
    "<clickhouse><profiles><default/></profiles><quotas><default/></quotas><users><default><password/>"
    f"<profile>default</profile><databases>{POLICY}</databases></default></users></clickhouse>"
)

# While one session is open, the engine stays loaded.
keeper = Session(STORE)
keeper.query("CREATE TABLE parts (id Int32, label String COMMENT 'What it is') ENGINE = MergeTree ORDER BY id")
server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
