package collective

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

var sum = op.With("merge_op", "Add", "final_op", "Id")

func everyone[T tensor.Element](name string, attrs op.Attrs, values [][]T, dims ...int) (calls []call) {
	for _, value := range values {
		calls = append(calls, call{name, attrs, tensor.Of(value, dims...)})
	}
	return calls
}

func succeed(t *testing.T, calls []call) ([]*tensor.Tensor, *meeting) {
	t.Helper()
	m := &meeting{t: t}
	outputs, failures := m.run(calls)
	if err := cmp.Or(failures...); err != nil {
		t.Fatal(err)
	}
	return outputs, m
}

func expect[T tensor.Element](t *testing.T, calls []call, want func(rank int) []T) {
	t.Helper()
	outputs, _ := succeed(t, calls)
	for rank, got := range outputs {
		if !bytes.Equal(got.Bytes(), tensor.Of(want(rank)).Bytes()) {
			t.Fatalf("%s %v: member %d of %d got %v, want %v", calls[0].op, calls[0].attrs, rank, len(calls), got, tensor.Of(want(rank)))
		}
	}
}

func draw[T kernelutil.Real](members, size int) [][]T {
	random, values := rand.New(rand.NewPCG(uint64(members), uint64(size))), make([][]T, members)
	for rank := range values {
		for range size {
			values[rank] = append(values[rank], T(random.NormFloat64()*100))
		}
	}
	return values
}

// onEveryRoute tries sizes on both sides of each threshold.
func onEveryRoute(try func(members, chunk int)) {
	for _, members := range []int{1, 2, 3, 4, 5, 8, 11} {
		for _, chunk := range []int{0, 1, 3, ringChunk} {
			try(members, chunk)
		}
	}
}

func fold(values [][]int64, merge func(a, b int64) int64, divisor int) []int64 {
	result := slices.Clone(values[0])
	for i := range result {
		for _, value := range values[1:] {
			result[i] = merge(result[i], value[i])
		}
		result[i] /= int64(divisor)
	}
	return result
}

func TestReductionsAgreeWithAPlainLoop(t *testing.T) {
	for name, merge := range map[string]func(a, b int64) int64{
		"Add": func(a, b int64) int64 { return a + b }, "Mul": func(a, b int64) int64 { return a * b },
		"Min": func(a, b int64) int64 { return min(a, b) }, "Max": func(a, b int64) int64 { return max(a, b) },
	} {
		onEveryRoute(func(members, chunk int) {
			uneven := draw[int64](members, members*chunk+chunk/3)
			total := fold(uneven, merge, 1)
			expect(t, everyone("CollectiveReduce", op.With("merge_op", name, "final_op", "Id"), uneven), func(int) []int64 { return total })

			even, attrs := draw[int64](members, members*chunk), op.With("merge_op", name, "final_op", "Div")
			mean := fold(even, merge, members)
			expect(t, everyone("CollectiveReduceV2", attrs, even), func(int) []int64 { return mean })
			expect(t, everyone("CollectiveReduceScatterV2", attrs, even), func(rank int) []int64 { return mean[rank*chunk:][:chunk] })
		})
	}
}

func TestEveryMemberGetsTheSameBitsOnEveryRun(t *testing.T) {
	onEveryRoute(func(members, chunk int) {
		calls := everyone("CollectiveReduceV2", op.With("merge_op", "Add", "final_op", "Div"), draw[float32](members, members*chunk+1))
		first, _ := succeed(t, calls)
		expect(t, calls, func(int) []float32 { return tensor.MustData[float32](first[0]) })
	})
}

func TestHalvesAreReduced(t *testing.T) {
	for merge, want := range map[string]float32{"Add": 4, "Mul": 7.5, "Min": 1.5, "Max": 2.5} {
		attrs := op.With("merge_op", merge, "final_op", "Div")
		expect(t, everyone("CollectiveReduceV2", attrs, [][]tensor.F16{{tensor.ToF16(3)}, {tensor.ToF16(5)}}),
			func(int) []tensor.F16 { return []tensor.F16{tensor.ToF16(want)} })
		expect(t, everyone("CollectiveReduceV2", attrs, [][]tensor.BF16{{tensor.ToBF16(3)}, {tensor.ToBF16(5)}}),
			func(int) []tensor.BF16 { return []tensor.BF16{tensor.ToBF16(want)} })
	}
}

func TestGatherAndAllToAllKeepTheOrderOfRanks(t *testing.T) {
	onEveryRoute(func(members, chunk int) {
		values := draw[int32](members, chunk)
		all := slices.Concat(values...)
		expect(t, everyone("CollectiveGatherV2", nil, values), func(int) []int32 { return all })

		rows := draw[int32](members, members*chunk)
		expect(t, everyone("CollectiveAllToAllV2", nil, rows, members, chunk), func(rank int) (column []int32) {
			for _, row := range rows {
				column = append(column, row[rank*chunk:][:chunk]...)
			}
			return column
		})
	})
}

func TestBroadcastFromAnySource(t *testing.T) {
	value, attrs := []bool{true, false, true}, op.With("T", tensor.Bool, "shape", tensor.Ranked(3))
	for members := 1; members < 10; members++ {
		for source := range members {
			calls := slices.Repeat([]call{{"CollectiveBcastRecv", attrs, nil}, {"CollectiveBcastRecvV2", attrs, tensor.Of([]int64{3})}}, members)[:members]
			calls[source] = call{[]string{"CollectiveBcastSend", "CollectiveBcastSendV2"}[members%2], attrs, tensor.Of(value)}
			expect(t, calls, func(int) []bool { return value })
		}
	}
}

func TestAThousandMembersNeedFewMessagesAndHops(t *testing.T) {
	for _, name := range []string{"CollectiveReduceV2", "CollectiveGatherV2"} {
		if _, m := succeed(t, everyone(name, sum, draw[float32](1000, 2))); m.messages != 2*999 || m.hops > 20 {
			t.Errorf("%s took %d messages and %d hops", name, m.messages, m.hops)
		}
	}
}

func TestTheGroupIsToldWhatIsToBeDone(t *testing.T) {
	for _, name := range []string{"CollectiveReduce", "CollectiveReduceV2"} {
		_, m := succeed(t, everyone(name, op.With("merge_op", "Add", "final_op", "Div"), draw[float32](2, 6), 2, 3))
		want := op.Collective{GroupKey: 7, GroupSize: 2, InstanceKey: 9, What: "all-reduce (Add, Div) of float32[2,3]", Timeout: 1500 * time.Millisecond}
		if m.views[1] != want {
			t.Errorf("%s joined %+v", name, m.views[1])
		}
	}
}

func TestAFailureReachesEveryMember(t *testing.T) {
	pair, scalar, floats := tensor.Of([]float32{1, 2}), tensor.Scalar[float32](1), op.With("T", tensor.Float32)
	three := func(name string, input *tensor.Tensor) []call { return slices.Repeat([]call{{name, sum, input}}, 3) }
	receiver := call{"CollectiveBcastRecvV2", floats, tensor.Of([]int32{2})}
	for _, c := range []struct {
		words  string
		calls  []call
		tamper func(*tensor.Tensor) *tensor.Tensor
	}{
		{"is a scalar", three("CollectiveGatherV2", scalar), nil},
		{"divide evenly", three("CollectiveReduceScatterV2", pair), nil},
		{"a row for each", three("CollectiveAllToAllV2", pair), nil},
		{`"shape" is [3]`, []call{{"CollectiveBcastSend", op.With("shape", tensor.Ranked(3)), pair}, receiver}, nil},
		{"bad shape", []call{{"CollectiveBcastSendV2", nil, pair}, {"CollectiveBcastRecvV2", floats, tensor.Of([]int32{-2})}}, nil},
		{"sent 1 elements of float32", three("CollectiveReduceV2", pair), func(*tensor.Tensor) *tensor.Tensor { return scalar }},
		{"sent 2 elements of int32", three("CollectiveGatherV2", pair), func(*tensor.Tensor) *tensor.Tensor { return tensor.Of([]int32{1, 2}) }},
		{"a bug", three("CollectiveReduceV2", pair), func(*tensor.Tensor) *tensor.Tensor { panic("a bug") }},
	} {
		_, failures := (&meeting{t: t, tamper: c.tamper}).run(c.calls)
		for rank, err := range failures {
			if err == nil || !strings.Contains(err.Error(), c.words) {
				t.Errorf("member %d got %v, want %q", rank, err, c.words)
			}
		}
	}
}

func TestWhatNamesNoGroupIsRefused(t *testing.T) {
	d, one := kerneltest.New(t, Ops()), tensor.Scalar[int32](1)
	d.Fails(codes.InvalidArgument, "at least 1", "CollectiveGatherV2", nil, one, tensor.Scalar[int32](0), one, one)
	d.Fails(codes.InvalidArgument, "instance_key", "CollectiveGatherV2", nil, one, one, one, tensor.Of([]int32{1, 2}))
	d.Fails(codes.InvalidArgument, "no kernel", "CollectiveGatherV2", nil, tensor.Scalar("a"), one, one, one)
	if _, _, err := d.Prepare("CollectiveReduceV2", sum, tensor.Scalar(true), one, one, one); errs.Code(err) != codes.InvalidArgument {
		t.Errorf("a sum of bools gave %v", err)
	}
}

func TestShapesFollowTheGroupSize(t *testing.T) {
	d, three := kerneltest.New(t, Ops()), tensor.Scalar[int32](3)
	input := op.Fact{Shape: tensor.Ranked(6, tensor.Unknown)}
	for name, want := range map[string]string{"CollectiveGatherV2": "[18,?] [?,?]", "CollectiveReduceScatterV2": "[2,?] [?,?]"} {
		examples := slices.Repeat([]*tensor.Tensor{three}, 4)
		known, _ := d.Infer(name, sum, examples, input, op.FactOf(three), op.Fact{}, op.Fact{})
		unknown, _ := d.Infer(name, sum, examples, input, op.Fact{}, op.Fact{}, op.Fact{})
		if got := fmt.Sprint(known[0].Shape, unknown[0].Shape); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
