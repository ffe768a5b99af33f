// Package tfpb holds the TensorFlow messages that Troupe reads and writes.
//
// Field names and numbers are TensorFlow's, so the binary and text forms are
// interchangeable with its own. The proto package and file names are Troupe's,
// so a program may link TensorFlow's generated code too. Fields that Troupe has
// no use for are left out; binary decoding keeps them as unknown fields.
package tfpb
