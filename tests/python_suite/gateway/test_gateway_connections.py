"""Connections that drop or dawdle, and a daemon that dies or stands still."""

import concurrent.futures
import json
import signal
import socket

from gateways import COPY, ENDLESS


def test_dropped_connections_leave_nothing(gateway, wait_for):
    with gateway.begin("POST", COPY, 4 << 20) as connection:
        connection.send(bytes(1 << 20))
        wait_for(gateway.held, "the upload")
    wait_for(lambda: not gateway.held(), "the upload to be dropped")
    with gateway.begin("POST", ENDLESS + "&wait=never", 0):
        wait_for(lambda: gateway.ask("GET", "/v1/tasks")["total"], "the task")


def test_slow_clients_and_abandoned_work_are_dropped(serve, daemon, wait_for):
    with serve(daemon, "[gateway]\nclient_timeout = 1s\nkeep = 1s\n") as gateway:
        gateway.ask("POST", ENDLESS)
        with (
            gateway.begin("POST", COPY, 1 << 20) as slow_body,
            socket.create_connection(("127.0.0.1", gateway.port)) as slow_head,
        ):
            slow = [slow_body.sock, slow_head]

            def trickle():
                for sock in slow.copy():
                    try:
                        sock.send(b"G")
                    except OSError:
                        slow.remove(sock)
                return not slow

            wait_for(trickle, "the gateway to hang up")
        wait_for(lambda: not gateway.held(), "the task to be dropped")


def test_gateway_outlives_its_daemon(serve, start_daemon):
    daemon = start_daemon(backend="cpu")
    with serve(daemon) as gateway:
        task = gateway.ask("POST", ENDLESS)
        daemon.process.kill()
        assert gateway.ask("GET", task["url"] + "?wait=60s")["status"] == "disconnected"
        assert gateway.ask("GET", "/healthz", status=503) == {"state": "disconnected"}
        assert b"manycore_up 0\n" in gateway.ask("GET", "/metrics")
        gateway.ask("POST", COPY, b"x", status=503)
        daemon.restart()
        assert gateway.ask("POST", COPY + "&wait=60s", b"x")["status"] == "ok"
        assert gateway.ask("GET", task["url"])["status"] == "disconnected"


def test_health_answers_while_the_daemon_stands_still(serve, start_daemon):
    daemon = start_daemon(backend="cpu")
    with serve(daemon) as gateway, concurrent.futures.ThreadPoolExecutor(4) as pool:
        gateway.ask("GET", "/v1/status")
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            with gateway.begin("GET", "/v1/status", 0) as stuck:
                probes = [pool.submit(gateway.ask, "GET", "/healthz", status=503) for _ in "123"]
                assert [probe.result(10) for probe in probes] == [{"state": "unresponsive"}] * 3
                answer = stuck.getresponse()
                assert (answer.status, json.load(answer)["error"]) == (503, "unresponsive")
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        assert gateway.ask("GET", "/healthz") == {"state": "ready"}
