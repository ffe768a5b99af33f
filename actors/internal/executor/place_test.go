package executor

import "testing"

func TestAFrameHasTheNumberThatTensorFlowGivesIt(t *testing.T) {
	if got := (Place{}).enter(hashFrameName("while")); got != 6315961604705615773 {
		t.Errorf("an outermost frame called while is %d", got)
	}
}
