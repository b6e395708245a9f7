"""A reverse proxy on loopback that ends TLS and passes on one path."""

import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VISITOR = "203.0.113.7"  # the address that it reports for every client


@contextmanager
def tls_proxy(site, prefix, *, strips):
    """Yields the server, with `url`, `certificate`, and `strays`: the paths asked for outside the prefix."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{prefix}/"):
                server.strays.append(self.path)
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            headers["x-forwarded-for"] = ", ".join([*self.headers.get_all("X-Forwarded-For", []), VISITOR])
            with suppress(OSError), closing(HTTPConnection("127.0.0.1", site.port)) as upstream:
                upstream.request(self.command, self.path.removeprefix(prefix if strips else ""), body, headers)
                reply = upstream.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                while chunk := reply.read1():
                    self.wfile.write(chunk)

        do_GET = do_POST = forward

    certificate, key = site.folder / "proxy.crt", site.folder / "proxy.key"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.url = f"https://127.0.0.1:{server.server_port}{prefix}"
        server.certificate, server.strays = str(certificate), []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
