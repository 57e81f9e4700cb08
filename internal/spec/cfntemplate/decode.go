package cfntemplate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// maxDepth ends an alias that holds itself.
const maxDepth = 200

// maxEntries bounds the memory for one file, since an entry of two bytes takes hundreds once it
// is parsed. Entries are counted before that, by the marks that can begin one.
const maxEntries = 500_000

var octalAccount = regexp.MustCompile(`^0\d{11}$`)

func decode(file string, text []byte) (*Node, error) {
	entries := 0
	for _, mark := range []string{",", ":", "[", "{", "- ", "-\n", "-\t", "? ", "?\n", "?\t"} {
		entries += bytes.Count(text, []byte(mark))
	}
	if entries > maxEntries {
		return nil, errorAt(file, 0, "the file has over %d keys and items, more than fit in the 1 MB that CloudFormation takes; split the template", maxEntries)
	}
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntax) {
		reader := jsonReader{file: file, text: text, line: 1, decoder: json.NewDecoder(bytes.NewReader(text))}
		reader.decoder.UseNumber()
		return reader.node()
	}
	// A YAML flow map also begins with a brace, but then its first key is rarely quoted.
	if !looksLikeJSON.Match(text) {
		return decodeYAML(file, text)
	}
	return nil, errorAt(file, lineAt(text, int(syntax.Offset)-1), "not valid JSON: %v", syntax)
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(0, min(offset, len(text)))], []byte("\n"))
}

// toUTF8 undoes what editors do to a file: its encoding, mark and line ends.
func toUTF8(file string, data []byte) ([]byte, error) {
	// A template begins with an ASCII character, so unmarked UTF-16 shows by a zero byte.
	if len(data) >= 2 && (data[0] == 0 || data[1] == 0 || data[0] >= 0xFE) {
		order := unicode.LittleEndian
		if data[0] == 0 {
			order = unicode.BigEndian
		}
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return nil, errorAt(file, 0, "not valid UTF-16 text; save it as UTF-8")
		}
		data = decoded
	}
	data = bytes.TrimPrefix(data, []byte("\xEF\xBB\xBF"))
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for offset := 0; offset < len(data); {
		r, size := utf8.DecodeRune(data[offset:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return nil, errorAt(file, lineAt(data, offset), "not UTF-8 or UTF-16 text; save it as UTF-8")
		}
		offset += size
	}
	return data, nil
}

// jsonReader reads text that is known to be valid JSON.
type jsonReader struct {
	file         string
	text         []byte
	decoder      *json.Decoder
	offset, line int
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, errorAt(r.file, r.line, "not valid JSON: %v", err)
	}
	end := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	return token, nil
}

func (r *jsonReader) node() (*Node, error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	n := &Node{Kind: List, Line: r.line}
	switch token {
	case nil:
		return &Node{Line: r.line}, nil
	case json.Delim('{'):
		n = newMap(r.line)
	case json.Delim('['):
	default:
		return &Node{Kind: Scalar, Line: r.line, Text: fmt.Sprint(token)}, nil
	}
	for r.decoder.More() {
		child, err := r.node()
		if err != nil {
			return nil, err
		}
		if n.Kind == List {
			n.Items = append(n.Items, child)
			continue
		}
		value, err := r.node()
		if err != nil {
			return nil, err
		}
		n.add(child.Text, child.Line, value)
	}
	_, err = r.token()
	return n, err
}

var yamlErrorLine = regexp.MustCompile(`^line (\d+): `)

func decodeYAML(file string, text []byte) (*Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
			if match := yamlErrorLine.FindStringSubmatch(message); match != nil {
				line, _ = strconv.Atoi(match[1])
				message = message[len(match[0]):]
			} else if _, rest, ok := strings.Cut(message, "unknown anchor '"); ok {
				anchor, _, _ := strings.Cut(rest, "'")
				line = lineAt(text, bytes.Index(text, []byte("*"+anchor)))
			}
			return nil, errorAt(file, line, "not valid YAML: %s", message)
		}
		n, err := (&yamlReader{file: file}).node(document.Content[0], 0, 0)
		switch {
		case err != nil:
			return nil, err
		case n.Kind != Null && root != nil:
			return nil, errorAt(file, document.Line, "a second YAML document begins here; keep one template in a file")
		case n.Kind != Null:
			root = n
		}
	}
}

type yamlReader struct {
	file   string
	budget budget
}

// node converts y. aliasLine is the line of the outermost alias being expanded, or 0.
func (r *yamlReader) node(y *yaml.Node, depth, aliasLine int) (*Node, error) {
	if aliasLine > 0 {
		cost := nodeCost + len(y.Value)
		if depth > maxDepth {
			cost = Budget + 1
		}
		if err := r.budget.spend(cost, r.file, aliasLine, "YAML aliases expand"); err != nil {
			return nil, err
		}
	}
	n := &Node{Kind: Scalar, Line: y.Line, Text: y.Value, block: y.Style&yaml.LiteralStyle != 0}
	switch {
	case y.Kind == yaml.AliasNode:
		if aliasLine == 0 {
			aliasLine = y.Line
		}
		return r.node(y.Alias, depth+1, aliasLine)
	case y.Kind == yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			child, err := r.node(item, depth+1, aliasLine)
			if err != nil {
				return nil, err
			}
			n.Items = append(n.Items, child)
		}
	case y.Kind == yaml.MappingNode:
		n = newMap(y.Line)
		if err := r.fill(n, y, depth+1, aliasLine); err != nil {
			return nil, err
		}
	case y.Tag == "!!null":
		n.Kind, n.Text = Null, ""
	case y.Tag == "!!bool":
		n.Text = strings.ToLower(n.Text)
	case y.Style == 0:
		n.Octal = octalAccount.MatchString(y.Value)
	}
	name, tagged := strings.CutPrefix(y.Tag, "!")
	if !tagged || name == "" || name[0] == '!' {
		return n, nil
	}
	if name != "Ref" && name != "Condition" {
		name = "Fn::" + name
	}
	function := newMap(y.Line)
	function.block = n.block
	return function.add(name, y.Line, n), nil
}

func (r *yamlReader) fill(n *Node, y *yaml.Node, depth, aliasLine int) error {
	var merged []*Node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, err := r.node(y.Content[i], depth, aliasLine)
		if err != nil {
			return err
		}
		value, err := r.node(y.Content[i+1], depth, aliasLine)
		switch {
		case err != nil:
			return err
		case key.Kind == List || key.Kind == Map:
			return errorAt(r.file, key.Line, "a key must be plain text; put quotes around a value that begins with { or [")
		case y.Content[i].Tag == "!!merge":
			merged = append(append(merged, value), value.Items...)
		default:
			n.add(y.Content[i].Value, key.Line, value)
		}
	}
	for _, source := range merged {
		for _, key := range source.Keys {
			if n.Fields[key] == nil {
				n.Keys = append(n.Keys, key)
				n.Fields[key] = source.Fields[key]
			}
		}
	}
	return nil
}
