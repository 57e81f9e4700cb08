package awssim

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
)

// itemCall is one call on a table; a transaction holds several. Only what
// authorises and names a call is decoded here, since ddbsim decodes it all again.
type itemCall struct {
	TableName string
	Key, Item struct{ PK, SK struct{ S string } }

	action string
}

var queriedKey = regexp.MustCompile(`^\S+ = (:\w+)`)

// leadingKey is the partition key that a call names, or "" if it names none, as a Scan does not.
func (req *request) leadingKey(call itemCall) string {
	if match := queriedKey.FindStringSubmatch(text(req.fields, "KeyConditionExpression")); match != nil {
		return text(child(child(req.fields, "ExpressionAttributeValues"), match[1]), "S")
	}
	return call.Key.PK.S + call.Item.PK.S
}

// parseDynamoDB names a call by its first item's key alone: other attributes may hold random tokens.
func (req *request) parseDynamoDB() {
	var body struct {
		itemCall
		TransactItems []map[string]itemCall
	}
	_ = json.Unmarshal(req.body, &body) // ddbsim refuses what does not parse
	if !strings.Contains(req.Operation, "Item") {
		_ = json.Unmarshal(req.body, &req.fields)
	}
	for _, item := range body.TransactItems {
		for verb, call := range item {
			call.action = verb + "Item"
			req.items = append(req.items, call)
		}
	}
	if req.items == nil {
		body.action = req.Operation
		req.items = []itemCall{body.itemCall}
	}
	first := req.items[0]
	req.Resource = first.TableName
	for _, key := range [...]string{first.Key.PK.S + first.Item.PK.S, first.Key.SK.S + first.Item.SK.S} {
		if key != "" {
			req.Resource += " " + key
		}
	}
}

func (c *Cloud) serveDynamoDB(req *request) (*httptest.ResponseRecorder, string) {
	r, _ := http.NewRequestWithContext(c.ctx, http.MethodPost, "/", bytes.NewReader(req.body)) // constant method and URL
	r.Header = req.header
	reply := httptest.NewRecorder()
	c.DynamoDB.ServeHTTP(reply, r)
	if reply.Code == http.StatusOK {
		return reply, "ok"
	}
	var failure object
	_ = json.Unmarshal(reply.Body.Bytes(), &failure) // only for the log
	code := text(failure, "__type")
	return reply, code[strings.LastIndex(code, "#")+1:]
}
