// Package kernelutil holds what the families of built-in kernels share.
package kernelutil

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Sets of element types, for generic kernels.
type (
	// Signed is a signed integer.
	Signed interface{ int8 | int16 | int32 | int64 }
	// Unsigned is an unsigned integer.
	Unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
	// Integer is any integer.
	Integer interface{ Signed | Unsigned }
	// Float is a float that Go computes with. See [ViaFloat32] for the others.
	Float interface{ float32 | float64 }
	// Complex is a complex number.
	Complex interface{ complex64 | complex128 }
	// Real is an ordered number.
	Real interface{ Integer | Float }
	// Number is any number that Go computes with.
	Number interface{ Real | Complex }
)

// Factory prepares a node's kernel.
type Factory = func(*op.Node) (op.Kernel, error)

// Plain returns the factory of a kernel that reads no attribute.
func Plain(kernel op.Kernel) Factory {
	return func(*op.Node) (op.Kernel, error) { return kernel, nil }
}

// Factories are an op's factories for each element type.
type Factories map[tensor.DType]Factory

// ByType returns a factory that chooses by the type attribute of this name. Unless
// they have their own, float16 and bfloat16 use that of float32, through [ViaFloat32].
func ByType(attr string, factories Factories) Factory {
	return func(n *op.Node) (op.Kernel, error) {
		dtype := n.Type(attr)
		if factory := factories[dtype]; factory != nil {
			return factory(n)
		}
		if factory := factories[tensor.Float32]; factory != nil && isHalf(dtype) {
			return ViaFloat32(factory)(n)
		}
		return nil, Unsupported(attr, dtype)
	}
}

// ByFloat is [ByType] for an op whose attribute "T" must be a float.
func ByFloat(single, double Factory) Factory {
	return ByType("T", Factories{tensor.Float32: single, tensor.Float64: double})
}

// Versions returns a copy of an op for each of some signatures.
func Versions(o op.Op, signatures ...string) (ops []op.Op) {
	for _, o.Signature = range signatures {
		ops = append(ops, o)
	}
	return ops
}

// Unsupported returns the error for a type that an op has no kernel for.
func Unsupported(attr string, dtype tensor.DType) error {
	return errs.New(codes.InvalidArgument, "there is no kernel for %s = %v", attr, dtype)
}
