package savedmodel_test

import (
	"fmt"
	"os"

	"github.com/tensortroupe/troupe/graph/savedmodel"
)

func ExampleRead() {
	model, err := savedmodel.Read(os.DirFS("../../testdata/digits"))
	if err != nil {
		panic(err)
	}
	fmt.Println(model.Tags, model.Signatures["serving_default"].Inputs["image"].Spec)
	// Output: [serve] float32[?,64]
}
