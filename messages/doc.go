// Package messages is Troupe's lowest layer: what is said. Its packages hold
// TensorFlow's schemas (tfpb), the protocol between tasks (wire), errors
// with codes (errs) and what tasks say of themselves (status).
package messages

//go:generate go run -tags generator ./internal/generate
