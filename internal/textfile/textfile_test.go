package textfile_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/textfile"
)

func TestDecodeGivesUTF8WithoutAMark(t *testing.T) {
	for data, want := range map[string]string{
		"":                              "",
		"é\ufffd":                       "é\ufffd",
		"\ufeffé\ufeff":                 "é\ufeff",
		"\xff\xfe\xe9\x00=\xd8\x42\xde": "é🙂",
		"\xfe\xff\x00\xe9":              "é",
	} {
		got, err := textfile.Decode([]byte(data))
		expect.OK(t, err)
		expect.Equal(t, "the text", string(got), want)
	}
}

func TestDecodeRefusesOtherEncodings(t *testing.T) {
	for data, line := range map[string]string{
		"a\ncaf\xe9":                    "line 2",
		"\ufeffcaf\xe9":                 "line 1",
		"a\x00b\x00":                    "line 1", // UTF-16 with no mark
		"\xff\xfe\n\x00=\xd8a\x00":      "line 2", // half of a surrogate pair
		"\xff\xfea\x00b":                "line 1", // half of a character
		"\xff\xfe\x00\x00a\x00\x00\x00": "line 1", // UTF-32
	} {
		_, err := textfile.Decode([]byte(data))
		expect.Error(t, err, codes.InvalidArgument, line+" is not UTF-8")
	}
}
