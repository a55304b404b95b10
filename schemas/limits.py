"""Upper bounds on what a request may ask for, each set above real use."""

_MIB = 2**20

# Tables
MAX_UPLOAD_BYTES = 1024 * _MIB
MAX_DECOMPRESSED_BYTES = 2048 * _MIB
MAX_JSON_BYTES = 128 * _MIB
MAX_JSON_DEPTH = 32
MAX_WORKBOOK_BYTES = 512 * _MIB  # unpacked
MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 250_000_000
MAX_NAME_LENGTH = 256
