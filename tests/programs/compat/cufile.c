/* A mock of libcufile.so. */
long cuFileRead(long file, long buffer, long size, long file_offset, long buffer_offset);

long cuFileRead(long file, long buffer, long size, long file_offset, long buffer_offset) {
    return file + buffer + size + file_offset + buffer_offset;
}
