"""A text model of a few words, whose network looks each token's vector up in a table."""

import json

import numpy as np

WORDS = ["[UNK]", "red", "blue", "cat", "dog", "bird", "Birds", "of", "a", "flock"]
VECTORS = np.sin(np.outer(np.arange(1, 11), [1.3, 2.9, 7.1, 11.7, 17.3])).astype("<f4")
FLOAT, INT64 = 1, 7  # ONNX's numbers for these types


def write_text_model(
    folder, pooling=None, listed=None, vectors=VECTORS, external_data=None, pools=False
):
    """`pooling` and `listed` are the contents of 1_Pooling/config.json and modules.json."""
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {
            "type": "WordPiece",
            "vocab": {word: number for number, word in enumerate(WORDS)},
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    settings = {
        "tokenizer.json": tokenizer,
        "1_Pooling/config.json": pooling,
        "modules.json": listed,
    }
    files = {name: json.dumps(content).encode() for name, content in settings.items() if content}
    files["onnx/model.onnx"] = _network(vectors, external_data, pools)
    if external_data:
        files[f"onnx/{external_data}"] = vectors.tobytes()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def _network(vectors, external_data, pools):
    """An ONNX model. The numbers are those of the fields in onnx.proto."""
    data = [(9, vectors.tobytes())]
    if external_data:
        data = [(13, _message((1, "location"), (2, external_data))), (14, 1)]
    table = _message(*[(1, size) for size in vectors.shape], (2, FLOAT), (8, "table"), *data)
    nodes = [_message((1, "table"), (1, "input_ids"), (2, "tokens"), (4, "Gather"))]
    if pools:
        equation = _message((1, "equation"), (4, "btw->bw"), (20, 3))
        nodes.append(_message((1, "tokens"), (2, "pooled"), (4, "Einsum"), (5, equation)))
    graph = _message(
        *[(1, node) for node in nodes],
        (2, "lookup"),
        (5, table),
        (11, _tensor_named("input_ids", INT64)),
        (12, _tensor_named("pooled" if pools else "tokens", FLOAT)),
    )
    return _message((1, 8), (7, graph), (8, _message((2, 17))))  # IR version 8 and opset 17


def _tensor_named(name, element_type):
    return _message((1, name), (2, _message((1, _message((1, element_type))))))


def _message(*fields):
    """A protobuf message from pairs of a field's number and an integer, text or bytes."""
    content = b""
    for number, value in fields:
        if isinstance(value, int):
            content += _varint(number << 3) + _varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            content += _varint(number << 3 | 2) + _varint(len(value)) + value
    return content


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
