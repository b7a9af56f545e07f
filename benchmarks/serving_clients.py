"""Clients that send one prepared request over and over. They do as little as the protocols allow, so that on a small
machine the server is what is measured: gRPC's own Python client costs as much as a small request does."""

import asyncio
import re
import struct
import time

import uvloop

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
INITIAL_WINDOW_SIZE, DEFAULT_WINDOW, MAX_WINDOW, MAX_FRAME = 4, 65535, 2**31 - 1, 16384
CONTENT_LENGTH = re.compile(rb"content-length: (\d+)")


class Client(asyncio.Protocol):
    """Sends the next request when the last has been answered, until the end of the run."""

    def __init__(self, body):
        self.body, self.buffer = body, b""

    def connection_made(self, transport):
        self.transport = transport
        self.run(0)

    def run(self, end):
        self.end, self.latencies, self.done = end, [], asyncio.get_running_loop().create_future()
        self.begin()
        return self.done

    def begin(self):
        self.start = time.perf_counter()
        self.send()

    def finish(self, answer):
        self.answer = answer
        self.latencies.append((now := time.perf_counter()) - self.start)
        if now < self.end:
            self.begin()
        else:
            self.done.set_result(None)

    def fail(self, reason):
        if not self.done.done():
            self.done.set_exception(RuntimeError(reason))

    def connection_lost(self, error):
        self.fail("the server closed the connection")


class Rest(Client):
    def __init__(self, body):
        head = b"POST /v1/models/default:predict HTTP/1.1\r\nHost: bench\r\nContent-Length: %d\r\n\r\n" % len(body)
        super().__init__(head + body)

    def send(self):
        self.transport.write(self.body)

    def data_received(self, data):
        self.buffer += data
        head, found, body = self.buffer.partition(b"\r\n\r\n")
        if found and len(body) == int(CONTENT_LENGTH.search(head)[1]):
            self.buffer = b""
            self.finish(body) if head.startswith(b"HTTP/1.1 200") else self.fail(body)


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


class Grpc(Client):
    """HTTP/2 with one stream at a time. A call that fails has no message, so no header needs decoding."""

    FIELDS = (
        (b":method", b"POST"),
        (b":scheme", b"http"),
        (b":path", b"/tensorflow.serving.PredictionService/Predict"),
        (b":authority", b"bench"),
        (b"content-type", b"application/grpc"),
        (b"te", b"trailers"),
    )
    # The first request adds its fields to the server's table, and later ones name them by their places in it.
    FIRST_HEAD = b"".join(b"\x40%c%s%c%s" % (len(name), name, len(value), value) for name, value in FIELDS)
    LATER_HEAD = bytes(0x80 | 61 + place for place in range(len(FIELDS), 0, -1))

    def __init__(self, body):
        super().__init__(struct.pack(">BI", 0, len(body)) + body)
        self.stream, self.connection_window, self.initial_window = -1, DEFAULT_WINDOW, DEFAULT_WINDOW

    def connection_made(self, transport):
        settings = frame(SETTINGS, 0, 0, struct.pack(">HI", INITIAL_WINDOW_SIZE, MAX_WINDOW))
        window = frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", MAX_WINDOW - DEFAULT_WINDOW))
        transport.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + settings + window)
        super().connection_made(transport)

    def send(self):
        self.stream, self.sent, self.granted, self.message = self.stream + 2, 0, 0, b""
        self.send_more(
            frame(HEADERS, END_HEADERS, self.stream, self.LATER_HEAD if self.stream > 1 else self.FIRST_HEAD)
        )

    def send_more(self, *frames):
        frames, total = list(frames), len(self.body)
        allowed = min(total, self.initial_window + self.granted, self.sent + self.connection_window)
        while self.sent < allowed:
            part = self.body[self.sent : min(self.sent + MAX_FRAME, allowed)]
            self.sent, self.connection_window = self.sent + len(part), self.connection_window - len(part)
            frames.append(frame(DATA, END_STREAM * (self.sent == total), self.stream, part))
        if frames:
            self.transport.write(b"".join(frames))

    def data_received(self, data):
        data, at = self.buffer + data, 0
        while len(data) >= at + 9:
            word, flags, stream = struct.unpack_from(">IBI", data, at)
            if len(data) < (end := at + 9 + (word >> 8)):
                break
            self.receive(word & 0xFF, flags, stream, data[at + 9 : end])
            at = end
        self.buffer = data[at:]

    def receive(self, kind, flags, stream, payload):
        if kind == DATA:
            self.message += payload
        elif kind == HEADERS and flags & END_STREAM:
            self.finish(self.message[5:]) if self.message[5:] else self.fail("a call failed")
        elif kind == WINDOW_UPDATE:
            self.connection_window += int.from_bytes(payload) * (stream == 0)
            self.granted += int.from_bytes(payload) * (stream == self.stream)
            self.send_more()
        elif kind == SETTINGS and not flags & ACK:
            self.initial_window = dict(struct.iter_unpack(">HI", payload)).get(INITIAL_WINDOW_SIZE, self.initial_window)
            self.send_more(frame(SETTINGS, ACK, 0))
        elif kind == PING and not flags & ACK:
            self.send_more(frame(PING, ACK, 0, payload))
        elif kind == GOAWAY or (kind == RST_STREAM and stream == self.stream):
            self.fail("the server ended a call")


def load(kind, address, body, clients, seconds, on_start=lambda: None):
    """The latencies of a run, and the last answer. The run begins when the server has answered on each connection."""

    async def main():
        host, port = address.rpartition("/")[2].split(":")
        loop = asyncio.get_running_loop()
        made = [(await loop.create_connection(lambda: kind(body), host, int(port)))[1] for _ in range(clients)]
        await asyncio.gather(*(client.done for client in made))
        on_start()
        await asyncio.gather(*[client.run(time.perf_counter() + seconds) for client in made])
        for client in made:
            client.transport.close()
        return [latency for client in made for latency in client.latencies], made[0].answer

    return uvloop.run(main())
