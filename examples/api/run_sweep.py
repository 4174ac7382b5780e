"""Submits a sweep over gRPC, waits for it, and prints each cell's mean validation loss.

docs/api.md shows how to generate the two modules of `ablate.v1`, and how to run this.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import grpc
from ablate.v1 import sweep_service_pb2 as api
from ablate.v1.sweep_service_pb2_grpc import SweepServiceStub
from google.protobuf.json_format import ParseDict

PIECE_BYTES = 1 << 20
UNFINISHED = ("queued", "running", "paused")
MEANS = """
    SELECT arm, variant, placement, grid, count(*) AS seeds, avg(value) AS val_loss
    FROM results WHERE sweep = ?1 AND stage = 'verdict' AND metric = 'val_loss'
    GROUP BY arm, grid ORDER BY min(position)
"""


class Coordinator:
    """The calls that this example needs. Each raises grpc.RpcError if it fails."""

    def __init__(self, connect_file: Path) -> None:
        connect = json.loads(connect_file.read_text(encoding="utf-8"))
        options: list[tuple[str, int | str]] = [("grpc.enable_http_proxy", 0)]
        if connect.get("plaintext"):
            channel = grpc.insecure_channel(connect["address"], options)
        else:
            # The certificate has this name, whatever the coordinator's address is.
            options.append(("grpc.ssl_target_name_override", "ablate-coordinator"))
            credentials = grpc.ssl_channel_credentials(connect["certificate"].encode())
            channel = grpc.secure_channel(connect["address"], credentials, options)
        self._stub = SweepServiceStub(channel)
        self._token = (("authorization", f"Bearer {connect['token']}"),)

    def upload(self, digest: str, files: dict[str, str]) -> None:
        """Sends a dataset or an evaluation, unless the coordinator has it."""

        def pieces() -> Iterator[api.PutDatasetRequest]:
            for name, path in files.items():
                with open(path, "rb") as file:
                    while data := file.read(PIECE_BYTES):
                        yield api.PutDatasetRequest(digest=digest, file=name, data=data)

        question = api.HasDatasetRequest(digest=digest)
        if not self._stub.HasDataset(question, metadata=self._token).present:
            self._stub.PutDataset(pieces(), metadata=self._token)

    def submit(self, parts: list[api.SubmitRequest]) -> api.SubmitResponse:
        counts: api.SubmitResponse = self._stub.Submit(iter(parts), metadata=self._token)
        return counts

    def wait(self, sweep: str) -> api.SweepStatus:
        """Returns once the sweep has ended. Each call is answered as soon as there is news."""
        request = api.GetStatusRequest(sweep=sweep, wait_ms=30_000)
        while True:
            status: api.GetStatusResponse = self._stub.GetStatus(request, metadata=self._token)
            progress: api.SweepStatus = status.sweeps[0]
            if not any(state in progress.runs_by_state for state in UNFINISHED):
                return progress
            request.after_revision = status.revision

    def query(self, sql: str, *texts: str) -> Iterator[dict[str, int | float | str | None]]:
        """The rows of one statement, with the texts bound to ?1, ?2 and so on."""
        request = api.QueryRequest(sql=sql, parameters=[api.Value(text=t.encode()) for t in texts])
        columns: list[str] = []
        for response in self._stub.Query(request, metadata=self._token):
            columns += response.columns
            for row in response.rows:
                yield dict(zip(columns, map(plain, row.values), strict=True))


def plain(value: api.Value) -> int | float | str | None:
    kinds: dict[str | None, int | float | str] = {
        "integer": value.integer,
        "real": value.real,
        "text": value.text.decode(errors="replace"),
    }
    return kinds.get(value.WhichOneof("kind"))


def run(connect_file: Path, submission_file: Path) -> int:
    submission = json.loads(submission_file.read_text(encoding="utf-8"))
    if submission["format"] != 1:
        sys.exit(f"{submission_file} is from a newer ablate than this example")
    parts = [ParseDict(part, api.SubmitRequest()) for part in submission["parts"]]
    sweep = parts[0].sweep

    coordinator = Coordinator(connect_file)
    for digest, files in submission["datasets"].items():
        coordinator.upload(digest, files)
    counts = coordinator.submit(parts)
    print(f"{sweep}: {counts.added} new runs, {counts.reused} reused", file=sys.stderr)

    states = coordinator.wait(sweep).runs_by_state
    print(f"{sweep} has ended: {dict(states)}", file=sys.stderr)
    for row in coordinator.query(MEANS, sweep):
        print(json.dumps(row))
    return 1 if "failed" in states or "cancelled" in states else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("connect", type=Path, help="a connect file with the user role")
    parser.add_argument("submission", type=Path, help="what `ablate submit --to-file` wrote")
    arguments = parser.parse_args()
    try:
        return run(arguments.connect, arguments.submission)
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
