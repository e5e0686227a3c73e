"""The fork server. For each socket that it is sent, it forks one worker that serves it."""

import asyncio
import os
import signal
import socket
import sys

from nooa_opt.rollout.worker.job import serve


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if os.fork() == 0:
            control.close()
            try:
                asyncio.run(serve(socket.socket(fileno=descriptors[0])))
            finally:
                os._exit(0)
        os.close(descriptors[0])


if __name__ == "__main__":
    main()
