"""The CUPTI library's activity records, written in its own layout from what the fake driver runs."""

import ctypes

RECORD_BYTES = 112
KERNEL = 10
NO_KERNELS = ("event", "context event", "stream wait")
OURS = ("gate", "relay", "mark", "sweep", "empty", "clock", "listen")


class FakeCupti:
    def __init__(self, streams):
        self.subscribed = False
        self.taken_by_another = False
        self._enabled, self._operations, self._names = set(), [], {}
        streams.finished = self._hear

    def _hear(self, operation):
        if KERNEL in self._enabled and operation.name not in NO_KERNELS:
            self._operations.append(operation)

    def cuptiSubscribe(self, *_):
        if self.taken_by_another or self.subscribed:
            return 39
        self.subscribed = True
        return 0

    def cuptiUnsubscribe(self, _):
        self.subscribed = False

    def cuptiActivityRegisterCallbacks(self, requested, completed):
        self._requested, self._completed = requested, completed
        return 0

    def cuptiActivityEnable(self, kind):
        self._enabled.add(kind)
        return 0

    def cuptiActivityDisable(self, kind):
        self._enabled.discard(kind)

    def cuptiActivityFlushAll(self, flags):
        while self._operations:
            address, size = ctypes.c_void_p(), ctypes.c_size_t()
            self._requested(ctypes.byref(address), ctypes.byref(size), ctypes.byref(ctypes.c_size_t()))
            room = size.value // RECORD_BYTES
            batch, self._operations = self._operations[:room], self._operations[room:]
            for index, operation in enumerate(batch):
                self._write(address.value + index * RECORD_BYTES, operation)
            self._completed(None, 0, address, size.value, len(batch) * RECORD_BYTES)
        return 0

    def cuptiActivityGetNextRecord(self, address, filled, reference):
        record = reference._obj
        record.value = address.value if record.value is None else record.value + RECORD_BYTES
        return 0 if record.value < address.value + filled.value else 12

    def _write(self, at, operation):
        name = f"adaptbench_{operation.name}" if operation.name in OURS else operation.name
        text = self._names.setdefault(name, ctypes.create_string_buffer(name.encode()))
        ctypes.c_uint32.from_address(at).value = KERNEL
        (ctypes.c_uint64 * 2).from_address(at + 16)[:] = (
            round(operation.start * 1e9),
            round(operation.end * 1e9),
        )
        ctypes.c_uint32.from_address(at + 48).value = operation.stream
        ctypes.c_void_p.from_address(at + 104).value = ctypes.addressof(text)
