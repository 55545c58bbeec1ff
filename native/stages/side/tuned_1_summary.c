/* tuned with only its first ideas, to show what the next one is worth. */
#define STAGE tuned_summary
#define IDEAS IDEA_SUMMARY

#include "tuned/tuned.h"
