package flow

import "github.com/tensortroupe/troupe/graph/op"

// functionOps are replaced by their functions' bodies before a graph runs.
func functionOps() []op.Op {
	const (
		call = "PartitionedCall(args: Tin...) -> (output: Tout...) {Tin: list(type) >= 0, Tout: list(type) >= 0, f: func, " +
			"config: string = '', config_proto: string = '', executor_type: string = ''}"
		branch = "If(cond: Tcond, input: Tin...) -> (output: Tout...) {Tin: list(type) >= 0, Tout: list(type) >= 0, " +
			"then_branch: func, else_branch: func, output_shapes: list(shape) = []}"
		choice = "Case(branch_index: int32, input: Tin...) -> (output: Tout...) {Tin: list(type) >= 0, Tout: list(type) >= 0, " +
			"branches: list(func) >= 1, output_shapes: list(shape) = []}"
		loop = "While(input: T...) -> (output: T...) {T: list(type) >= 0, cond: func, body: func, " +
			"output_shapes: list(shape) = [], parallel_iterations: int = 10}"
	)
	return []op.Op{
		{Signature: call}, {Signature: "Stateful" + call + " stateful distributed_communication"},
		{Signature: "Stateless" + branch}, {Signature: branch + " stateful"},
		{Signature: "Stateless" + choice}, {Signature: choice + " stateful"},
		{Signature: "Stateless" + loop}, {Signature: loop + " stateful"},
	}
}

// transferOps carry tensors into and out of a partition. The executor runs them.
func transferOps() []op.Op {
	const route = " {tensor_name: string, send_device: string, send_device_incarnation: int, recv_device: string, " +
		"client_terminated: bool = false} stateful portable transient"
	return []op.Op{
		{Signature: "_Arg() -> (output: T) {index: int >= 0} stateful portable transient"},
		{Signature: "_Retval(input: T) -> () {index: int >= 0} stateful portable transient"},
		{Signature: "_Send(tensor: T) -> ()" + route},
		{Signature: "_Recv() -> (tensor: tensor_type)" + route + " distributed_communication"},
	}
}
