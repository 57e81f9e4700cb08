package awssim

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// InlinePolicy is a policy that is part of a principal.
type InlinePolicy struct{ Name, Document string }

// InlineDocument is the document that PutInline gives.
const InlineDocument = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:ListAllMyBuckets","Resource":"*"}]}`

// inlineQuota is how many characters a principal's inline policies hold in all. White space does not count.
var inlineQuota = map[Kind]int{Role: 10240, Group: 5120, User: 2048}

// PutInline gives a principal an inline policy of that name, with InlineDocument.
func (s *IAM) PutInline(kind Kind, name, policy string) error {
	return s.PutInlineDocument("", kind, name, policy, InlineDocument)
}

// PutInlineDocument adds or replaces an inline policy.
func (s *IAM) PutInlineDocument(caller string, kind Kind, name, policy, document string) error {
	return s.lockedEdit(caller, kind, name, putInline(policy, document))
}

// DeleteInline deletes an inline policy.
func (s *IAM) DeleteInline(caller string, kind Kind, name, policy string) error {
	return s.lockedEdit(caller, kind, name, deleteInline(policy))
}

// PutInline gives a permission set InlineDocument as its inline policy.
func (s *SSO) PutInline(id string) error { return s.PutInlineDocument(id, InlineDocument) }

// PutInlineDocument sets a permission set's inline policy; an empty document removes it.
func (s *SSO) PutInlineDocument(id, document string) error {
	return s.with(id, func(set *permissionSet) error { set.inline = document; return nil })
}

func putInline(name, document string) func(*Principal) error {
	return func(p *Principal) error {
		if !json.Valid([]byte(document)) {
			return fail("MalformedPolicyDocument", "Syntax errors in policy.")
		}
		if i := p.inlineIndex(name); i >= 0 {
			p.Inline[i].Document = document
		} else {
			p.Inline = append(p.Inline, InlinePolicy{name, document})
		}
		size := 0
		for _, policy := range p.Inline {
			size += len(strings.Join(strings.Fields(policy.Document), ""))
		}
		if size > inlineQuota[p.Kind] {
			return fail("LimitExceeded", "Maximum policy size of %d bytes exceeded for %s %s", inlineQuota[p.Kind], strings.ToLower(string(p.Kind)), p.Name)
		}
		return nil
	}
}

func deleteInline(name string) func(*Principal) error {
	return func(p *Principal) error {
		i := p.inlineIndex(name)
		if i < 0 {
			return p.noInline(name)
		}
		p.Inline = slices.Delete(p.Inline, i, i+1)
		return nil
	}
}

func (p *Principal) inlineIndex(name string) int {
	return slices.IndexFunc(p.Inline, func(policy InlinePolicy) bool { return strings.EqualFold(policy.Name, name) })
}

func (p *Principal) inlineNames() (names []string) {
	for _, policy := range p.Inline {
		names = append(names, policy.Name)
	}
	return names
}

func (p *Principal) noInline(name string) error {
	return fail("NoSuchEntity", "The %s policy with name %s cannot be found.", strings.ToLower(string(p.Kind)), name)
}

func (p *Principal) describeInline(name string) (object, error) {
	i := p.inlineIndex(name)
	if i < 0 {
		return nil, p.noInline(name)
	}
	out := p.Inline[i].describe()
	out[string(p.Kind)+"Name"] = p.Name
	return out, nil
}

// describe encodes the document by RFC 3986, as IAM does: a space is %20, and a plus sign %2B.
func (p InlinePolicy) describe() object {
	return object{"PolicyName": p.Name, "PolicyDocument": strings.ReplaceAll(url.QueryEscape(p.Document), "+", "%20")}
}
