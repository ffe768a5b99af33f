package tfgrpc

import (
	"compress/zlib"
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // It registers itself.
)

// gRPC has no other way to be given a compressor. It stops inflating a message at the server's limit on size.
func init() { encoding.RegisterCompressor(deflate{}) }

// deflate is what gRPC calls zlib's format.
type deflate struct{}

func (deflate) Name() string { return "deflate" }

func (deflate) Compress(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }

func (deflate) Decompress(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }

// replyUncompressed overrides gRPC, which would compress a reply as its request was. Tensors seldom repay the time.
func replyUncompressed(ctx context.Context) {
	_ = grpc.SetSendCompressor(ctx, encoding.Identity) // It fails only once the reply has begun.
}

// maxRequestBytes returns the most bytes that a request can have, once inflated. Any
// more could not fit in a memory budget beside the tensor that is read from them.
func maxRequestBytes(memory int64) int { return int(min(memory/2, maxMessageBytes)) }
