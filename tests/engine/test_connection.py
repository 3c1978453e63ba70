import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace.core.errors import Cancelled
from headrace.engine.connection import Connection


def test_leaving_a_connection_stops_the_threads_that_still_use_it(tmp_path):
    began = threading.Event()

    def noted(values):
        began.set()
        return values

    with ThreadPoolExecutor(1) as threads:
        with pytest.raises(KeyboardInterrupt), Connection(tmp_path) as connection:
            connection.define_function("noted", noted, ["BIGINT"], "BIGINT")
            endless = threads.submit(
                connection.execute, f"SELECT max(noted(range)) FROM range({10**13})"
            )
            began.wait()
            raise KeyboardInterrupt
        assert isinstance(endless.exception(), Cancelled)
    connection.cancel()  # As a time limit may, a moment too late.
