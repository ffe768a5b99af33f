// Package messages is Troupe's lowest layer: what is said. Its packages hold
// TensorFlow's schemas (tfpb), the protocol between tasks (wire) and errors
// with codes (errs).
package messages

//go:generate go run ./internal/generate
