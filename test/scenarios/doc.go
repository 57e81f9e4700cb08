// Package scenarios holds only tests. Each tells a story of stacks deployed
// against the real handler in a simulated account, in virtual time, under the
// role that template.yaml gives the function.
//
// Every story is checked without asking. After each operation on a stack, what
// live resources declare is attached and provisioned, nothing else of ours is
// left, and what was there before is as it was. During it, a policy declared
// both before and after is never detached, and SUCCESS is never early. Each event
// has an answer that fits, no lock is held, no ResponseURL is logged or stored,
// and no request goes to another host. The checks work from the stacks and from
// the simulator's true state, and share no code with the planner or the parser.
package scenarios
