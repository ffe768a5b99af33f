// Package messages is Troupe's lowest layer. Its packages hold
// TensorFlow's schemas (tfpb), the protocol between tasks (wire), errors
// with codes (errs) and tasks' status reports (status).
package messages

//go:generate go run -tags generator ./internal/generate
