package tfpb_test

import (
	"fmt"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tensortroupe/troupe/messages/tfpb"
)

// TensorFlow's text reads as it is. Its binary form does too, with package proto.
func ExampleGraphDef() {
	const text = `node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }`
	def := new(tfpb.GraphDef)
	if err := prototext.Unmarshal([]byte(text), def); err != nil {
		panic(err)
	}
	for _, node := range def.GetNode() {
		fmt.Println(node.GetName(), node.GetOp(), node.GetAttr()["dtype"].GetType())
	}
	// Output: x Placeholder DT_FLOAT
}
