"""Visitors that speak the browser's websocket protocol, and draw nothing."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from benchmarks.harness import Server

PATIENCE_SECONDS = 120
POLL_SECONDS = 0.7
ENDED = (ForwardMsg.FINISHED_SUCCESSFULLY, ForwardMsg.FINISHED_FRAGMENT_RUN_SUCCESSFULLY)


class Visitor:
    def __init__(self, socket: ClientConnection, errors: list[str]) -> None:
        self.socket, self.errors = socket, errors

    def open(self, page: str, query: str) -> float:
        """Seconds until the page is whole and watches no job any more."""
        start = time.perf_counter()
        polled = self._run(page, query)
        while polled and time.perf_counter() - start < PATIENCE_SECONDS:
            time.sleep(POLL_SECONDS)
            polled = self._run(page, query, polled)
        if polled:
            self.errors.append(f"{page}?{query}: the job did not end")
        return time.perf_counter() - start

    def _run(self, page: str, query: str, fragment: str = "") -> str:
        """Run the page or a fragment of it. Returns the fragment that asks to be polled, if any."""
        request, polled, charts = BackMsg(), "", 0
        state = request.rerun_script
        state.page_name, state.query_string, state.fragment_id = page, query, fragment
        self.socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(self.socket.recv(PATIENCE_SECONDS, decode=False))
            if message.HasField("new_session"):  # the script has started again
                polled, charts = "", 0
            element = message.delta.new_element
            charts += element.HasField("plotly_chart")
            polled = message.auto_rerun.fragment_id or polled
            if element.HasField("exception") or element.alert.format == Alert.ERROR:
                self.errors.append(f"{page}?{query}: {element.exception.type}{element.alert.body}")
            if message.HasField("script_finished") and message.script_finished in ENDED:
                break
        if message.script_finished == ForwardMsg.FINISHED_FRAGMENT_RUN_SUCCESSFULLY:
            return fragment
        if not (charts or polled):
            self.errors.append(f"{page}?{query}: no chart")
        return polled


@contextmanager
def visitors(server: Server, count: int, errors: list[str]) -> Iterator[list[Visitor]]:
    address = server.url.replace("http", "ws") + "/_stcore/stream"
    join = partial(connect, address, proxy=None, max_size=None, ping_interval=None)
    with ExitStack() as sockets:
        yield [Visitor(sockets.enter_context(join()), errors) for _ in range(count)]
