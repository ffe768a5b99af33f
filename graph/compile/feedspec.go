package compile

import "github.com/tensortroupe/troupe/graph/tensor"

// FeedSpec returns what a tensor of the graph may be fed, without compiling. Its type is invalid if nothing tells it.
func (c *Compiler) FeedSpec(name string) (tensor.Spec, error) {
	u := &unit{graph: c.source}
	output, err := c.source.Output(name)
	if err != nil {
		u.request.Feeds = []string{name}
		_, err = u.feed() // It fails before it changes the graph, and lists the placeholders.
		return tensor.Spec{}, err
	}
	return u.specOf(output), nil
}
