#pragma once

#include "ablate/mixers.h"

// A spec and a model folder list a model's `mixer_configs` under "mixers". If the main mixer is the
// only one to list, its fields stand among the model's own instead.
namespace ablate {

class FieldReader;
class FieldWriter;

// Without options or code: all Python layers, or else all those of the first variant.
MixerConfig MainMixerOf(const ModelConfig& model);
bool ListsMixers(const ModelConfig& model);

// A spec's fields for the layers.
void VisitMixers(const ModelConfig& model, FieldWriter& field);
void VisitMixers(ModelConfig& model, FieldReader& field);

}  // namespace ablate
