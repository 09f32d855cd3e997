// ---- Turns a program into the words that a kernel reads, with every address worked out. ----

namespace kanga {

// This says where one kernel's words lie among those of its rank, and which messages follow the kernel.
struct LoadedStage {
    size_t first_word, word_count;
    std::vector<Send> sends;
    std::vector<Receive> receives;
    // These are the ranks at the other ends of those messages.
    std::set<uint32_t> receivers, senders;
};

struct LoadedProgram {
    // Peers write to slots under the simple protocol, and to cells under the others.
    std::vector<LoadedStage> with_slots;
    // This is empty if the band never uses cells.
    std::vector<LoadedStage> with_cells;
};

// This gathers all programs of one rank in one array of words.
struct Assembler {
    Layout layout;
    uint64_t staging_start;
    uint32_t position;
    const std::set<uint32_t> &peers;
    // The arenas of the rank and of its peers are listed by position, as the rank's device sees them.
    const std::vector<char *> &arenas;
    std::vector<Word> words;

    LoadedProgram add(const Program &program, const Band &band) {
        LoadedProgram loaded;
        for (const Stage &stage : program.stages) {
            loaded.with_slots.push_back(add_stage(stage, band, false));
            if (cells_of(band).capacity > 0) loaded.with_cells.push_back(add_stage(stage, band, true));
        }
        return loaded;
    }

  private:
    LoadedStage add_stage(const Stage &stage, const Band &band, bool uses_cells) {
        const size_t first_word = words.size();
        for (const uint32_t peer : peers) words.emplace_back().peer = {arenas[peer], peer};
        for (const Fold &fold : stage.folds) add_fold(fold, band, uses_cells);
        LoadedStage loaded = {first_word, words.size() - first_word, stage.sends, stage.receives, {}, {}};
        for (const Send &send : stage.sends) loaded.receivers.insert(send.receiver);
        for (const Receive &receive : stage.receives) loaded.senders.insert(receive.sender);
        return loaded;
    }

    void add_fold(const Fold &fold, const Band &band, bool uses_cells) {
        words.emplace_back().head = {fold.chunks.first,
                                     fold.chunks.end,
                                     uint16_t(fold.waits.size()),
                                     uint16_t(fold.operands.size()),
                                     uint16_t(fold.targets.size()),
                                     uint16_t(fold.signals.size())};
        for (const Wait &wait : fold.waits) {
            words.emplace_back().counter = {arenas[position] + layout.counter(wait.peer), wait.step, wait.peer};
        }
        const size_t first_operand = words.size();
        for (const Location &operand : fold.operands) {
            words.emplace_back().access = access(operand, Memory::input, position, band, uses_cells);
        }
        for (const uint32_t index : fold.partial_operands) words[first_operand + index].access.is_partial_sum = true;
        for (const Location &target : fold.targets) {
            words.emplace_back().access = access(target, Memory::output, target.peer, band, uses_cells);
            words.back().access.is_partial_sum = fold.is_partial_sum;
        }
        for (const uint32_t peer : fold.signals) {
            words.emplace_back().counter = {arenas[peer] + layout.counter(position), fold.step, peer};
        }
    }

    // `reader` is the rank in whose arena a slot that passes between peers lies.
    Word::Access access(const Location &location, Memory callers_buffer, uint32_t reader, const Band &band,
                        bool uses_cells) const {
        switch (location.kind) {
            case Location::callers_buffer: return {location.index, callers_buffer, false, 0};
            case Location::local_slot: return slot(position, location.index, band);
            case Location::staging_buffer:
                return {arena(position) + staging_start + location.index * staging_capacity(band), Memory::staging,
                        false, 0};
            case Location::peer_slot: break;
        }
        if (!uses_cells) return slot(reader, location.index, band);
        const Cells cells = cells_of(band);
        const uint64_t offset = layout.cells(cells.protocol) + location.cell * cells.stride;
        return {arena(reader) + offset, Memory::cell, false, location.peer};
    }

    Word::Access slot(uint32_t owner, uint32_t index, const Band &band) const {
        return {arena(owner) + layout.slots() + index * slot_capacity(band), Memory::slot, false, 0};
    }

    uint64_t arena(uint32_t owner) const { return uintptr_t(arenas[owner]); }
};

}  // namespace kanga
