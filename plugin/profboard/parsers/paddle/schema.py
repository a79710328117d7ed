"""The parts of Paddle's protobuf messages that we read.

The classes are built at run time, because generated code ties itself to a range of protobuf versions.
No field is required and enums are plain numbers, as Paddle writes values that its own schema lacks.
Text is bytes, as it need not be valid UTF-8.
"""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is "name number type", and a type that ends in * is repeated.
_MESSAGES = {
    "Profile": "threads 3 Thread*, extra_info 4 Pair*, devices 5 Device*",
    # The nodes stay encoded, to be decoded a piece at a time.
    "Thread": "nodes 2 bytes*",
    "Pair": "key 1 bytes, value 2 bytes",
    "Device": "id 1 uint32, name 2 bytes, memory 3 uint64, major 4 uint32, minor 5 uint32, "
    "warp_size 10 uint32, sm_count 13 uint32",
    "Node": "parent 2 int64, event 3 HostEvent, calls 4 CallNode*, memory 5 MemoryNode*, "
    "supplements 6 SupplementNode*",
    "HostEvent": "name 1 bytes, type 2 int32, start 3 int64, end 4 int64, process 5 uint64, thread 6 uint64",
    "CallNode": "event 1 Call, work 2 WorkNode*",
    "Call": "name 1 bytes, start 2 int64, end 3 int64, process 4 uint64, thread 5 uint64, "
    "correlation 6 uint32",
    "WorkNode": "event 1 Work",
    "Work": "name 1 bytes, type 2 int32, start 3 int64, end 4 int64, device 5 uint64, stream 7 uint64, "
    "correlation 8 uint32, kernel 9 Kernel, copy 10 Transfer, set 11 Transfer",
    "Kernel": "block_x 1 uint32, block_y 2 uint32, block_z 3 uint32, grid_x 4 uint32, grid_y 5 uint32, "
    "grid_z 6 uint32, dynamic_shared_memory 7 uint32, static_shared_memory 8 uint32, registers 9 uint32, "
    "blocks_per_sm 15 float, warps_per_sm 16 float, occupancy 17 float",
    "Transfer": "bytes 1 int64",
    "MemoryNode": "event 1 Memory",
    "Memory": "time 1 int64, type 2 int32, address 3 uint64, process 4 uint64, thread 5 uint64, "
    "bytes 6 int64, place 7 bytes, allocated 8 int64, reserved 9 int64, peak_allocated 10 int64, "
    "peak_reserved 11 int64",
    "SupplementNode": "event 1 Supplement",
    "Supplement": "shapes 5 Shapes, types 6 Types, stack 7 bytes",
    "Shapes": "names 1 bytes*, inputs 2 InputShapes*",
    "InputShapes": "tensors 1 Shape*",
    "Shape": "sizes 1 int64*",
    "Types": "names 1 bytes*, inputs 2 InputTypes*",
    "InputTypes": "tensors 1 bytes*",
}


@functools.cache
def message_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="paddle.proto", package="profboard")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            kind = kind.removesuffix("*")
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".profboard.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    # A pool of our own cannot clash with Paddle's in the same process.
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    # GetMessageClass came with protobuf 4.22, and GetPrototype went with 6.
    build = (
        getattr(message_factory, "GetMessageClass", None) or message_factory.MessageFactory(pool).GetPrototype
    )
    return {name: build(pool.FindMessageTypeByName(f"profboard.{name}")) for name in _MESSAGES}
