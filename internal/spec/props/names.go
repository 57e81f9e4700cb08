package props

import (
	"regexp"
	"strings"
)

var (
	nameAlphabet = regexp.MustCompile(`^[\w+=,.@-]+$`)
	// A principal's path may hold more than a policy's.
	principalPath = regexp.MustCompile(`^/([!-~]+/)?$`)
	policyPath    = regexp.MustCompile(`^(/[\w+=,.@-]+)*/$`)
	iamARN        = regexp.MustCompile(`^arn:(aws[a-z-]{0,20}):iam::(aws|\d{12}|\*):(role|user|group|policy)(/.*)$`)
)

// iamName is a principal or a policy in any spelling, taken apart. What was not
// written is "".
type iamName struct {
	partition, account, path, name string
}

func isARN(text string) bool { return strings.HasPrefix(strings.ToLower(text), "arn:") }

// readIAMName reads NAME, PATH/NAME or an ARN. The kind is as an ARN spells it.
func (p *parser) readIAMName(property, kind, text string) (iamName, *Error) {
	var n iamName
	rest := text
	if isARN(text) {
		parts := iamARN.FindStringSubmatch(text)
		if parts == nil || parts[3] != kind {
			return n, refuse(property, "Give the "+kind+"'s name, or arn:PARTITION:iam::ACCOUNT:"+kind+"/NAME",
				"holds %s, which is not the ARN of an IAM %s", Quote(text), kind)
		}
		n.partition, n.account, rest = parts[1], parts[2], parts[4]
		if fault := p.checkPartition(property, text, n.partition); fault != nil {
			return n, fault
		}
	}
	slash := strings.LastIndexByte(rest, '/')
	n.name = rest[slash+1:]
	if slash >= 0 {
		n.path = withSlashes(rest[:slash])
	}
	longest := maxGroupOrPolicyName
	if kind == "role" || kind == "user" {
		longest = maxRoleOrUserName
	}
	if fault := checkName(property, kind, n.name, longest); fault != nil || n.path == "" {
		return n, fault
	}
	return n, checkPath(property, kind, n.path)
}

func withSlashes(path string) string {
	if path = strings.Trim(path, "/"); path == "" {
		return "/"
	}
	return "/" + path + "/"
}

func checkName(property, noun, name string, longest int) *Error {
	switch {
	case name == "":
		return refuse(property, "Put the "+noun+"'s name after the last slash", "holds a path with no name")
	case !nameAlphabet.MatchString(name):
		return refuse(property, "Use only letters, digits and +=,.@_- in a name, and write several names as a list",
			"holds %s, which cannot be a %s's name", Quote(name), noun)
	case len(name) > longest:
		return refuse(property, "Check the name", "holds %s, but a %s's name has at most %d characters", Quote(name), noun, longest)
	}
	return nil
}

func checkPath(property, kind, path string) *Error {
	alphabet, fix := principalPath, "Give the name alone, without its path"
	if kind == "policy" {
		alphabet, fix = policyPath, "Use only letters, digits and +=,.@_- between its slashes"
	}
	switch {
	case !alphabet.MatchString(path):
		return refuse(property, fix, "holds %s, which cannot be a %s's path", Quote(path), kind)
	case len(path) > maxPath:
		return refuse(property, "Check the path", "holds %s, but a path has at most %d characters", Quote(path), maxPath)
	}
	return nil
}

func (p *parser) checkPartition(property, arn, partition string) *Error {
	if p.Account.Partition == "" || partition == p.Account.Partition {
		return nil
	}
	return refuse(property, "Write the partition as ${AWS::Partition} inside Fn::Sub",
		"holds %s, an ARN from another partition than %s", Quote(arn), p.Account.Partition)
}

// checkAccount refuses an ARN that is not this account's: IAM takes a name, so
// we would act on whatever has that name in this account.
func (p *parser) checkAccount(property, arn, account string) *Error {
	if account == "" || account == p.Account.ID || p.Account.ID == "" && account != "aws" && account != "*" {
		return nil
	}
	return refuse(property, "IAM attaches only within one account, so name one in the stack's own, or deploy the stack there",
		"holds %s, an ARN from another account", Quote(arn))
}
