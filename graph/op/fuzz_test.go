package op_test

import "testing"

func FuzzASignatureIsRefusedOrHasAName(f *testing.F) {
	f.Add("Slurp(path: string) -> (content: string) stateful")
	f.Add("Mix(x: N * T, y: U...) -> (z: T) {N: int >= 2, T: int32|int64 = int32, U: list(type) >= 1, s: string = '', k: list(int) = [1, 2]}")
	f.Fuzz(func(t *testing.T, text string) {
		if def, err := parseSignature(text); err == nil && def.GetName() == "" {
			t.Errorf("%q gave an op with no name", text)
		}
	})
}
