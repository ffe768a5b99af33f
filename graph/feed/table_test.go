package feed_test

import (
	"encoding/csv"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestATableIsReadHoweverItWasSaved(t *testing.T) {
	const want = "float32[2,2] [[1.5 2] [-3 4000]]"
	for _, text := range []string{
		"1.5,2\n-3,4000",
		"\ufeff1.5,2\r\n-3,4e3\r\n",
		"1.5,2\r-3,4000\r",
		"a,b\n\n 1.5 , 2\n,\n\"-3\", \"4000\"\n\n",
		"Measurements\n\na,b,\n1.5,2,\n-3,4000,\n",
		"Measurements;\na;b\n1,5;2\n-3;4000\n",
		"Sizes,,Weights\n,a,b\n0,1.5,2\n1,-3,4000\n",
		"sep=;\na;b\n1,5;2\n-3;4000\n",
		"x1\tx2\n1.5\t2\n-3\t4000\n",
		"a,b\n\"1,5\",2\n-3,4000\n",
		",a,b\n0,1.5,2\n1,-3,4000\n",
		",0,1\n0,1.5,2\n1,-3,4000\n",
		",1.5,2\n,-3,4000\n",
		"\xff\xfe" + strings.Join(strings.Split("1.5\t2\n-3\t4000\n", ""), "\x00") + "\x00",
	} {
		cases{{"float32=a.csv", text, want}}.give(t)
	}
	cases{
		{"float32=a.txt", "# a b\n1.5e+00  2\n-3 4000\n", want},
		{"float32=a.txt", "# 7 8\n1.5 2\n-3 4000\n", want},
	}.give(t)
}

func TestATableGivesItsInputsColumnsAndShape(t *testing.T) {
	cases{
		{"scalar=a.csv", "rate\n0.5\n", "float32[] 0.5"},
		{"vector=a.csv", "1\n2\n", "float32[2] [1 2]"},
		{"vector=a.csv", "\n1\r\r\n2\r\r\n \n\n", "float32[2] [1 2]"},
		{"vector=a.csv", "Column1\n1\n2\n", "float32[2] [1 2]"},
		{"vector=a.csv[O2]", "O2\n1\n2\n", "float32[2] [1 2]"},
		{"vector=a.csv", "id,Vector\nx,1\ny,2\n", "float32[2] [1 2]"},
		{"vector=a.csv", "vector,id,\n1,x,\n2,y,a note\n", "float32[2] [1 2]"},
		{"vector=a.csv", "vector\r\n1,5\r\n2,25\r\n3\r\n", "float32[3] [1.5 2.25 3]"},
		{"vector=a.csv", "price\n\"1,5\"\n2\n", "float32[2] [1.5 2]"},
		{"squares=a.csv", "1,2,3,4\n", "float32[1,2,2] [[[1 2] [3 4]]]"},
		{"pairs=a.csv", "1,5\n2,5\n", "float32[2,2] [[1 5] [2 5]]"},
		{"int32=a.csv", "1,5\n2,5\n", "int32[2,2] [[1 5] [2 5]]"},
		{"int32=a.csv[c, a]", "a,b,c\n1,x,3\n", "int32[1,2] [[3 1]]"},
		{"text=a.csv", "Reviews\nid,text\n1,good\n", `string[1] ["good"]`},
		{"text=a.csv[body]", "Reviews\nid;body\n1;très bien\n", `string[1] ["très bien"]`},
	}.give(t)
}

func TestTextIsKeptAsItIs(t *testing.T) {
	cases{
		{"text=a.txt", "hello, world\n", `string[1] ["hello, world"]`},
		{"text=a.txt", "\ufeff a;b \r\n\"c\" d\te \r\n \r\n", `string[2] [" a;b " "\"c\" d\te "]`},
		{"text=a.csv", "text\nhello, world\n\"\"\n this \n", `string[3] ["hello, world" "" "this"]`},
		{"text=a.csv", "id,text\n1,\" a \"\n2,\"b\r\n\r\n\"\"c\"\"\"\n", `string[2] [" a " "b\r\n\r\n\"c\""]`},
		{"text=a.tsv", "id\ttext\n1\t5\" nails, 007\n", `string[1] ["5\" nails, 007"]`},
	}.give(t)
}

func TestAnyStringsThatPackageCSVWritesComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "1", " ", ",", ";", "\t", `"`, "\n", "\r\n"}
	for range 100 {
		var file strings.Builder
		writer := csv.NewWriter(&file)
		writer.Comma = rune(",;\t"[random.IntN(3)])
		rows, want := [][]string{{"id", "text"}}, make([]string, 10)
		for i := range want {
			for range random.IntN(6) {
				want[i] += pieces[random.IntN(len(pieces))]
			}
			want[i] += "." // The writer doesn't quote a cell for the spaces at its end.
			rows = append(rows, []string{"7", want[i]})
		}
		expect.OK(t, writer.WriteAll(rows))
		got, err := prepare(t, "text=a.csv", file.String())()
		expect.OK(t, err)
		expect.Equal(t, file.String(), tensor.MustData[string](got), want)
	}
}

func TestAnAmbiguousTableIsRefusedUntilItsSourceSaysWhich(t *testing.T) {
	for _, c := range []struct {
		flag, contents string
		readings       map[string]string // by the option that the error must offer
	}{
		{"vector=a.csv", "0\n1.5\n", map[string]string{":header": "float32[1] [1.5]", ":no-header": "float32[2] [0 1.5]"}},
		{"int32=a.csv", "0,1\n2,3\n", map[string]string{":header": "int32[1,2] [[2 3]]", ":no-header": "int32[2,2] [[0 1] [2 3]]"}},
		{"int32=a.csv", "2023,2024\n2,3\n", map[string]string{":header": "int32[1,2] [[2 3]]"}},
		{"vector=a.csv", "O2\n1\n", map[string]string{":header": "float32[1] [1]"}},
		{"text=a.csv", "review\ngood\n", map[string]string{":header": `string[1] ["good"]`, ":no-header": `string[2] ["review" "good"]`}},
		{"text=a.txt", "Text\ngood\n", map[string]string{":header": `string[1] ["good"]`, ":no-header": `string[2] ["Text" "good"]`}},
		{"float32=a.csv", "1,5\n2,5\n", map[string]string{":decimal=comma": "float32[2,1] [[1.5] [2.5]]", ":sep=comma": "float32[2,2] [[1 5] [2 5]]"}},
		{"float32=a.csv", "price\n1,5\n2\n", map[string]string{":decimal=comma": "float32[2,1] [[1.5] [2]]"}},
		{"float32=a.csv", "1,5\n2\n", map[string]string{":decimal=comma": "float32[2,1] [[1.5] [2]]"}},
		{"float32=a.csv", "price, EUR\n1,5\n", map[string]string{":decimal=comma": "float32[1,1] [[1.5]]"}},
		{"float32=a.txt", "1,5 2,5\n", map[string]string{":decimal=comma": "float32[1,2] [[1.5 2.5]]"}},
		{"float32=a.csv", "1,125;2\n", map[string]string{":decimal=comma": "float32[1,2] [[1.125 2]]"}},
		{"float32=a.csv", "1.125;2\n", map[string]string{":decimal=point": "float32[1,2] [[1.125 2]]"}},
		{"int32=a.csv", "1,200\n2,500\n", map[string]string{":sep=comma": "int32[2,2] [[1 200] [2 500]]"}},
		{"int32=a.tsv", "2.000\t1\n", map[string]string{":decimal=point": "int32[1,2] [[2 1]]"}},
		{"text=a.txt", "a\n\nb\n", map[string]string{":blank=keep": `string[3] ["a" "" "b"]`, ":blank=skip": `string[2] ["a" "b"]`}},
		{"text=a.csv", "text\n\nb\n", map[string]string{":blank=keep": `string[2] ["" "b"]`, ":blank=skip": `string[1] ["b"]`}},
		{"vector=a.csv", "1\n\n3\n", map[string]string{":blank=skip": "float32[2] [1 3]"}},
		{"string=a.csv:no-header", "a;b\n", map[string]string{":sep=": ""}},
		{"int32=a.csv", "Sales, by region\na,b\n1,2\n", map[string]string{":skip=1": "int32[1,2] [[1 2]]"}},
	} {
		for option, want := range c.readings {
			cases{{c.flag, c.contents, option}}.fail(t, codes.InvalidArgument)
			if want != "" {
				cases{{c.flag + option, c.contents, want}}.give(t)
			}
		}
	}
	cases{
		{"string=a.csv:no-header:sep=none", "a;b,c\n", `string[1,1] [["a;b,c"]]`},
		{"string=a.txt:no-header:sep=semicolon", "a;b,c\n", `string[1,2] [["a" "b,c"]]`},
	}.give(t)
}

func TestNoRowOfDataPassesForAHeader(t *testing.T) {
	for _, first := range []string{"NA", "null", "#DIV/0!", "?", "5%", "$5.50", "(5)", "<0.1", "1O", "l0", "about 5", "１．５", "1\u00a0200", "−1"} {
		cases{
			{"vector=a.csv", first + "\n3\n", "could be a header or data"},
			{"vector=a.csv", "price\n" + first + "\n3\n", "line 2, column 1"},
		}.fail(t, codes.InvalidArgument)
	}
	for _, first := range []string{"NA,NA", "n/a,5%", "absent,absent", "a,1"} {
		cases{
			{"pairs=a.csv", first + "\n3,4\n", "could be a header or data"},
			{"pairs=a.csv", "a,b\n" + first + "\n3,4\n", "line 2, column 1"},
		}.fail(t, codes.InvalidArgument)
	}
}

func TestADamagedTableIsRefusedAtItsLine(t *testing.T) {
	const ragged = " has a different number of cells"
	cases{
		{"float32=a.csv", "a,b\n", "no row"},
		{"float32=a.csv", "1,2\n\n3\n", "line 3" + ragged},
		{"float32=a.csv", "1,2\n3,4,5\n", "line 2" + ragged},
		{"float32=a.csv", "a,b,c\n1,2\n3,4\n", "line 2" + ragged},
		{"float32=a.tsv", "a\tb\n1\t1.5\t2\n", "line 2" + ragged},
		{"vector=a.csv", "vector,id\n1,x\n2,5,y\n", "line 3" + ragged},
		{"text=a.csv", "text,id\n\"a\nb\",1\nc,d,2\n", "line 4" + ragged},
		{"float32=a.csv", "1,2\n3,\n", "line 2 has no value in column 2"},
		{"float32=a.csv", ",2\n3,4\n", "line 1 has no value in column 1"},
		{"float32=a.csv", ",,c\n1,2,3\n", "line 1 has no value in column 2"},
		{"vector=a.csv", "price\n\"\"\n4\n", "line 2 has no value"},
		{"vector=a.txt", "1\n\"\"\n", "line 2 has no value"},
		{"float32=a.csv", "a;b\n1,5;1.250,75\n", `column 2, "1.250,75", has a thousands separator`},
		{"float32=a.csv", "1,5;2.5\n", "one mark"},
		{"vector=a.csv", "vector\n1,200\n2,500\n", "thousands separator"},
		{"float32=a.csv", "1,200.5\n2,500.5\n", "thousands separator"},
		{"vector=a.csv", "id,vector\na,1\nGrand Total,1\n", "line 3 is a total"},
		{"vector=a.csv", "vector,vector\n1,2\n", `2 columns called "vector"`},
		{"float32=a.csv", "a,note\n1,good\n", `FILE[A,B] takes only some of the columns "a", "note"`},
		{"float32=a.csv", "1,\"2\n", "line 1 has a quotation mark that is never closed"},
		{"text=a.csv", "text\n\"a\" b\n", "line 2 has text after a closing quotation mark"},
	}.fail(t, codes.InvalidArgument)
}
