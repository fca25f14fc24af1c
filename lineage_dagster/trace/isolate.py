"""Run as a script: enter a new network namespace, then become the traced program.

The namespace has only its own loopback. A socket that listens there is handed to the parent, so the
proxy serves inside the namespace from outside it. Only the standard library may be imported here.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1


def _enter_namespace() -> None:
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    user = os.geteuid()
    group = os.getegid()
    if unshare(_NEW_NETWORK) != 0:  # without privileges, it takes a user namespace too
        if unshare(_NEW_USER | _NEW_NETWORK) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _main(parent: socket.socket) -> None:
    parent.set_inheritable(False)  # so its closing tells the parent that the program has started
    try:
        _enter_namespace()
        with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
            socket.send_fds(parent, [b"ready"], [listener.fileno()])
        with parent.makefile("rb") as orders:
            command, environment = json.load(orders)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(command[0], command, environment)
    except OSError as error:
        parent.sendall(str(error.strerror).encode())


if __name__ == "__main__":
    _main(socket.socket(fileno=int(sys.argv[1])))
