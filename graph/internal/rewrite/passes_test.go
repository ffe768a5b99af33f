package rewrite

import (
	"maps"
	"testing"
)

// passOrder says which pass must precede which.
var passOrder = []struct{ first, then, because string }{
	{"remove call glue", "simplify dependencies", "it leaves Identity nodes"},
	{"simplify dependencies", "simplify arithmetic", "an Identity hides a pattern"},
	{"fold constants", "simplify arithmetic", "a neutral operand or a permutation may be computed"},
	{"fold constants", "remove untaken branches", "a predicate may be computed"},
	{"simplify arithmetic", "simplify dependencies again", "it leaves Identity nodes"},
	{"remove untaken branches", "simplify dependencies again", "it leaves Identity nodes"},
	{"simplify dependencies again", "copy constants", "a constant behind an Identity is not copied"},
	{"simplify dependencies again", "hoist constants", "a constant behind an Identity is not hoisted"},
	{"copy constants", "merge duplicates", "the copies on one device may be equal"},
	{"hoist constants", "merge duplicates", "the invariants of one loop may be equal"},
	{"merge duplicates", "mark unread products", "a merge may give a product a reader"},
	{"mark unread products", "look ahead in loops", "an unread product is not worth computing early"},
	{"simplify arithmetic", "look ahead in loops", "it puts transposes into a MatMul, which then can't look ahead"},
	{"look ahead in loops", "fuse products", "fusion hides the MatMul"},
	{"merge duplicates", "fuse products", "a product with two users must not be computed twice"},
	{"merge duplicates", "fold transposes", "a Transpose with two users is computed anyway"},
	{"fold widening casts", "fuse products", "fusion hides the product"},
	{"fold transposes", "fuse element-wise ops", "fusion hides the product"},
	{"fuse products", "fuse element-wise ops", "a product applies an op at less cost than a formula does"},
}

func TestPassesHaveDistinctNamesAndRunInTheOrderThatTheyNeed(t *testing.T) {
	places := map[string]int{}
	for i, p := range Passes() {
		if places[p.Name] > 0 {
			t.Errorf("two passes are named %q", p.Name)
		}
		places[p.Name] = i + 1
	}
	unordered := maps.Clone(places)
	for _, rule := range passOrder {
		if first, then := places[rule.first], places[rule.then]; first == 0 || first >= then {
			t.Errorf("%q must precede %q, because %s", rule.first, rule.then, rule.because)
		}
		delete(unordered, rule.first)
		delete(unordered, rule.then)
	}
	for name := range unordered {
		t.Errorf("no rule says where %q must run", name)
	}
}
