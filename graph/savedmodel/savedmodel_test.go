package savedmodel_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/messages/errs"
)

const digits = "../../testdata/digits"

func textFolder(text string) fstest.MapFS {
	return fstest.MapFS{"saved_model.pbtxt": {Data: []byte(text)}}
}

// serving returns a model whose one graph has these other fields.
func serving(fields string) fstest.MapFS {
	return textFolder(`meta_graphs { meta_info_def { tags: "serve" } graph_def {} ` + fields + `}`)
}

func read(t *testing.T, fsys fs.FS, tags ...string) *savedmodel.Model {
	t.Helper()
	m, err := savedmodel.Read(fsys, tags...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func printsAs(t *testing.T, value any, want string) {
	t.Helper()
	if got := fmt.Sprint(value); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func refuses(t *testing.T, fsys fs.FS, code codes.Code, words string, tags ...string) {
	t.Helper()
	if _, err := savedmodel.Read(fsys, tags...); errs.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%v), want %v with %q", errs.Code(err), err, code, words)
	}
}

func describe(endpoints map[string]savedmodel.Endpoint) map[string]string {
	described := map[string]string{}
	for key, endpoint := range endpoints {
		described[key] = fmt.Sprintf("%s=%v", endpoint.Name, endpoint.Spec)
	}
	return described
}

func TestReadsWhatTensorFlowExported(t *testing.T) {
	m := read(t, os.DirFS(digits))
	printsAs(t, m.Tags, "[serve]")
	printsAs(t, len(m.Signatures), "1")
	printsAs(t, describe(m.Signatures["serving_default"].Inputs), "map[image:serving_default_image:0=float32[?,64]]")
	printsAs(t, describe(m.Signatures["serving_default"].Outputs), "map[scores:StatefulPartitionedCall:0=float32[?,10]]")
	printsAs(t, m.Startup("d"), `[{map[saver_filename:0:string[] "d/variables/variables"] [StatefulPartitionedCall_2]} {map[] [NoOp]}]`)
	variables, err := m.Variables()
	if err != nil || len(variables) != 7 {
		t.Fatalf("got %v and %v", variables, err)
	}
	printsAs(t, variables["kernels/1/.ATTRIBUTES/VARIABLE_VALUE"], "float32[64,32]")
}

func TestTagsAreASet(t *testing.T) {
	folder := textFolder(`
		meta_graphs { meta_info_def { tags: ["serve", "gpu"] } graph_def { node { name: "both" } } }
		meta_graphs { meta_info_def { tags: "serve" } graph_def { node { name: "plain" } } }`)
	printsAs(t, read(t, folder).Graph.GetNode()[0].GetName(), "plain")
	printsAs(t, read(t, folder, "gpu", "serve", "gpu").Graph.GetNode()[0].GetName(), "both")
	refuses(t, folder, codes.NotFound, `tags "gpu"; its sets of tags are "gpu,serve", "serve"`, "gpu")
}

func TestAGraphWithNoTagIsTheDefaultIfNoneServes(t *testing.T) {
	const untagged = `meta_graphs { graph_def { node { name: "untagged" } } }`
	printsAs(t, read(t, textFolder(untagged)).Graph.GetNode()[0].GetName(), "untagged")
	printsAs(t, read(t, textFolder(untagged+`meta_graphs { meta_info_def { tags: "serve" } graph_def {} }`)).Tags, "[serve]")
	refuses(t, textFolder(untagged), codes.NotFound, `tags "serve"`, "serve")
}

const expandedAssets = `
	collection_def { key: "saved_model_assets" value { any_list { value {
		[type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: "path:0" } filename: "words.txt" later: 1 }
	} } } }`

func TestTextMayHaveAMarkAndUnknownParts(t *testing.T) {
	folder := serving(expandedAssets + `
		object_graph_def { nodes { children { node_id: 1 } } }
		collection_def { key: "steps" value { int64_list { value: [1, 2] } } }
		collection_def { key: "other" value { any_list { value { [type.googleapis.com/some.Type] { a { b: "c" } } } } } }
		collection_def { key: "legacy_init_op" value { node_list { value: "init" } } }`)
	file := folder["saved_model.pbtxt"]
	file.Data = append([]byte("\ufeff"), file.Data...)
	printsAs(t, read(t, folder).Startup("d"), `[{map[path:0:string[] "d/assets/words.txt"] [init]}]`)

	for whole := file.Data; len(file.Data) > 0; {
		file.Data = whole[:len(file.Data)-1]
		refuses(t, folder, codes.DataLoss, "truncated")
	}
}

func TestSignaturesHaveAKeyForEachTensor(t *testing.T) {
	m := read(t, serving(`
		signature_def { key: "__saved_model_train_op" value {} }
		signature_def { key: "predict" value {
			inputs { key: "bag" value {
				dtype: DT_STRING tensor_shape { dim { size: -1 } dim { size: 9 } }
				coo_sparse { values_tensor_name: "v:0" indices_tensor_name: "i:0" dense_shape_tensor_name: "s:0" } } }
			inputs { key: "k" value { name: "k:0" dtype: DT_INT32 tensor_shape {} } }
			outputs { key: "count" value { name: "count:0" dtype: DT_FLOAT_REF } }
			outputs { key: "rows" value { composite_tensor {
				type_spec { type_spec_class: RAGGED_TENSOR_SPEC }
				components { name: "r:0" dtype: DT_FLOAT } components { name: "r:1" dtype: DT_INT64 } } } }
			defaults { key: "k" value { dtype: DT_INT32 int_val: 5 } }
		} }`))
	printsAs(t, len(m.Signatures), "1")
	predict := m.Signatures["predict"]
	printsAs(t, describe(predict.Inputs), "map[bag.dense_shape:s:0=int64[2] bag.indices:i:0=int64[?,2] bag.values:v:0=string[?] k:k:0=int32[]]")
	printsAs(t, describe(predict.Outputs), "map[count:count:0=float32[...] rows.0:r:0=float32[...] rows.1:r:1=int64[...]]")
	printsAs(t, predict.Defaults, "map[k:int32[] 5]")
}

func TestStartupPrefersTheNewestWayToNameEachPart(t *testing.T) {
	const (
		legacy    = `collection_def { key: "legacy_init_op" value { node_list { value: "legacy" } } }`
		mainOp    = `collection_def { key: "saved_model_main_op" value { node_list { value: "main:0" } } }`
		signature = `signature_def { key: "__saved_model_init_op" value { outputs { key: "__saved_model_init_op" value { name: "init" } } } }`
		asset     = `asset_file_def { tensor_info { name: "new:0" } filename: "new.txt" }`
	)
	for fields, want := range map[string]string{
		"":                              "[]",
		legacy:                          "[{map[] [legacy]}]",
		legacy + mainOp:                 "[{map[] [main]}]",
		legacy + mainOp + signature:     "[{map[] [init]}]",
		legacy + expandedAssets + asset: `[{map[new:0:string[] "d/assets/new.txt"] [legacy]}]`,
	} {
		printsAs(t, read(t, serving(fields)).Startup("d"), want)
	}
}

func TestVariablesAreRestoredOnlyIfThereIsACheckpoint(t *testing.T) {
	folder := serving(`saver_def { filename_tensor_name: "file:0" restore_op_name: "restore" }` + expandedAssets)
	m := read(t, folder)
	printsAs(t, m.Startup("d"), "[]")
	if variables, err := m.Variables(); err != nil || len(variables) > 0 {
		t.Errorf("got %v and %v", variables, err)
	}

	folder["variables/variables.index"] = &fstest.MapFile{}
	m = read(t, folder)
	printsAs(t, m.Startup("d"), `[{map[file:0:string[] "d/variables/variables" path:0:string[] "d/assets/words.txt"] [restore]}]`)
	if _, err := m.Variables(); errs.Code(err) != codes.DataLoss {
		t.Errorf("an empty index gave %v", err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	binary, err := os.ReadFile(digits + "/saved_model.pb")
	if err != nil {
		t.Fatal(err)
	}
	for _, end := range []int{0, 2, 100, len(binary) - 1} {
		refuses(t, fstest.MapFS{"saved_model.pb": {Data: binary[:end]}}, codes.DataLoss, "truncated")
	}
	versions := fstest.MapFS{"1/saved_model.pb": {}, "2/saved_model.pb": {}}
	refuses(t, versions, codes.NotFound, `saved_model.pb or saved_model.pbtxt, but this one's files are "1", "2"`)
	if _, err := savedmodel.Read(versions); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
	refuses(t, os.DirFS(digits+"/absent"), codes.NotFound, "folder")
	refuses(t, textFolder(`meta_graphs { meta_info_def { tags: "serve" } }`), codes.DataLoss, "no graph")
	refuses(t, serving(`collection_def { key: "legacy_init_op" value { node_list { value: ["a", "b"] } } }`), codes.FailedPrecondition, "names 2")
	refuses(t, serving(`signature_def { key: "__saved_model_init_op" value {} }`), codes.FailedPrecondition, "names no op")
	refuses(t, serving(strings.Replace(expandedAssets, "AssetFileDef", "Other", 1)), codes.DataLoss, "tensorflow.Other")
	refuses(t, serving(`signature_def { key: "s" value { defaults { key: "k" value { dtype: DT_INT32 tensor_content: "x" } } } }`),
		codes.InvalidArgument, `input "k" of signature "s"`)
}

func TestAV1CheckpointIsRefused(t *testing.T) {
	fsys := serving(`saver_def { restore_op_name: "restore" version: V1 }`)
	fsys["variables/variables-00000-of-00001"] = &fstest.MapFile{}
	refuses(t, fsys, codes.Unimplemented, "V1 checkpoint")
}
