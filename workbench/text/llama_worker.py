"""A process that tokenises with llama-cpp-python: `python llama_worker.py MODEL.gguf`.

A request is a flag for BOS and EOS, a length and that much UTF-8. A reply is a length and that many
bytes of int32 ids.
"""

import struct
import sys
from array import array

REQUEST = struct.Struct("=?Q")
REPLY = struct.Struct("=Q")


def serve(path: str) -> None:
    from llama_cpp import Llama

    model = Llama(path, vocab_only=True, verbose=False)
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while header := requests.read(REQUEST.size):
        add_special, size = REQUEST.unpack(header)
        ids = array("i", model.tokenize(requests.read(size), add_bos=add_special, special=True))
        replies.write(REPLY.pack(len(ids) * ids.itemsize) + ids.tobytes())
        replies.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
