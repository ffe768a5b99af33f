package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestTheEscaperKeepsTextAndJSON(t *testing.T) {
	var out strings.Builder
	e := &stream{w: &out}
	for _, b := range []byte("é\t日\x1b[2J\r\u009b\x9b\u202e\n") {
		_, err := e.Write([]byte{b})
		expect.OK(t, err)
	}
	expect.Equal(t, "the text", out.String(), "é\t日\\u001b[2J\\u000d\\u009b\ufffd\\u202e\n")

	out.Reset()
	const text = "a\x7f\u009b\\\x1b"
	var back string
	expect.OK(t, json.NewEncoder(e).Encode(text))
	expect.OK(t, json.Unmarshal([]byte(out.String()), &back))
	expect.Equal(t, "the string that JSON carried", back, text)
}

func TestTextFromAGraphIsShownWithoutItsEscapeCodes(t *testing.T) {
	workIn(t, map[string]string{"loud.pbtxt": `
		node { name: "text" op: "Const" attr { key: "dtype" value { type: DT_STRING } }
			attr { key: "value" value { tensor { dtype: DT_STRING tensor_shape {} string_val: "red \033[31m" } } } }
		node { name: "no" op: "Const" attr { key: "dtype" value { type: DT_BOOL } }
			attr { key: "value" value { tensor { dtype: DT_BOOL tensor_shape {} bool_val: false } } } }
		node { name: "print" op: "PrintV2" input: "text" }
		node { name: "assert" op: "Assert" input: ["no", "text"] attr { key: "T" value { list { type: DT_STRING } } } }`})
	for _, where := range []string{"", " --tasks 2 --place scatter:1"} {
		_, stderr := invoke(t, succeeded, "run loud.pbtxt --target print"+where)
		expect.Equal(t, "what is printed", stderr, `red \u001b[31m`+"\n")
	}
	_, stderr := invoke(t, failed, "run loud.pbtxt --target assert")
	expect.Contains(t, stderr, `assertion failed: [red \u001b[31m]`)
	expect.Equal(t, "the lines about the failure", strings.Count(stderr, "\n"), 1)
}
