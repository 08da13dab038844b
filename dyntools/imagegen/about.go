package imagegen

import (
	"encoding/json"

	"github.com/invopop/jsonschema"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// usage is the note that tells the model how to use the tools.
const usage = "Images: generate_image makes images from a prompt, and edit_image changes an existing one. " +
	"Each image costs money, so make one unless asked for more, and never repeat a call to get the same image. " +
	"Describe subject, style and any text exactly. " +
	"To change an earlier image, pass its artifact_id as image_id; ids last across restarts. " +
	"For a file in the working folder, pass path. " +
	"Set save_to_session_fs to true when the person needs a file, and tell them its session_file. " +
	"A transparent background needs png or webp. A call can take minutes: wait for it. " +
	"If a script gets the result as text, it is a line of JSON and then a data URL on each line; " +
	"pass each URL to image(), not to text(). " +
	"If a request may have been billed, ask the person before making another."

// translation is what a person reads, in one language.
type translation struct {
	locale, name, description, generate, edit     string
	model, quality, partials, baseURL, connection label
	qualities                                     map[string]string
}

type label struct{ title, help string }

func english() translation {
	return translation{
		locale:      "en",
		name:        "Image generation",
		description: "Generate and edit images with OpenAI's Images API.",
		generate:    "Generate image",
		edit:        "Edit image",
		model:       label{"Model", "The name of any image model."},
		quality:     label{"Default quality", "Used when a call names none. A higher one is slower and costs more."},
		partials: label{
			"Partial images",
			"How many partial images are reported as progress while a single image is made. 0 turns streaming off.",
		},
		baseURL: label{
			"Base URL",
			"The API's address. With no connection, OPENAI_BASE_URL is used if this is empty.",
		},
		connection: label{"Connection", "The connection that holds the API key. With none, OPENAI_API_KEY is used."},
		qualities:  map[string]string{"low": "Low", "medium": "Medium", "high": "High", "auto": "Automatic"},
	}
}

func ukrainian() translation {
	return translation{
		locale:      "uk",
		name:        "Генерація зображень",
		description: "Створення та редагування зображень через OpenAI Images API.",
		generate:    "Створити зображення",
		edit:        "Редагувати зображення",
		model:       label{"Модель", "Назва будь-якої моделі для зображень."},
		quality: label{
			"Типова якість",
			"Діє, коли у виклику не вказано іншої. Вища якість потребує більше часу й коштує дорожче.",
		},
		partials: label{
			"Проміжні зображення",
			"Про скільки проміжних зображень повідомляти, поки створюється одне зображення. " +
				"0 вимикає потокове передавання.",
		},
		baseURL: label{
			"Базова URL-адреса",
			"Адреса API. Якщо поле порожнє й підключення немає, використовується OPENAI_BASE_URL.",
		},
		connection: label{
			"Підключення",
			"Підключення, у якому зберігається ключ API. Якщо його немає, використовується OPENAI_API_KEY.",
		},
		qualities: map[string]string{"low": "Низька", "medium": "Середня", "high": "Висока", "auto": "Автоматична"},
	}
}

// about describes the toolset and its settings, for a host's user interface.
func about(language string) protocol.Toolset {
	text := english()
	if language == "uk" {
		text = ukrainian()
	}
	var hints []protocol.FieldHint
	properties := jsonschema.NewProperties()
	field := func(l label, hint protocol.FieldHint, property jsonschema.Schema) {
		property.Title = l.title
		property.Description = l.help
		properties.Set(hint.Key, &property)
		hints = append(hints, hint)
	}
	field(text.model,
		protocol.FieldHint{Key: "model", Widget: "text", Placeholder: defaultModel},
		jsonschema.Schema{Type: "string", Default: defaultModel})
	field(text.quality,
		protocol.FieldHint{Key: "default_quality", Widget: "select", Labels: text.qualities},
		jsonschema.Schema{Type: "string", Enum: enum(qualities()), Default: defaultQuality})
	field(text.connection,
		protocol.FieldHint{Key: "connection", Widget: "connection"},
		jsonschema.Schema{Type: "string"})
	field(text.partials,
		protocol.FieldHint{Key: "partial_images", Widget: "number", Advanced: true},
		jsonschema.Schema{Type: "integer", Minimum: "0", Maximum: number(maxPartials), Default: defaultPartials})
	field(text.baseURL,
		protocol.FieldHint{Key: "base_url", Widget: "url", Placeholder: DefaultBaseURL, Advanced: true},
		jsonschema.Schema{Type: "string", Format: "uri"})
	// The schema holds nothing that can fail to marshal.
	configSchema, _ := json.Marshal(jsonschema.Schema{Type: "object", Title: text.name, Properties: properties})
	return protocol.Toolset{
		Type:        "image",
		Category:    "media",
		Icon:        "image",
		Locale:      text.locale,
		DisplayName: text.name,
		Description: text.description,
		Tools: []protocol.ToolName{
			{Name: Generate, DisplayName: text.generate},
			{Name: Edit, DisplayName: text.edit},
		},
		UIHints:      hints,
		ConfigSchema: configSchema,
	}
}
